"""Fixtures for the whole suite: the command, throw-away state, and the public corpus."""

import fcntl
import os
import shutil
from contextlib import contextmanager

import pytest
from hypothesis import settings

from tests import public_data
from tests.command import Site
from tests.public_data import DATA
from tests.servers.postgresql import PostgreSQL

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("long", max_examples=20_000, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """`with once(name) as (folder, is_new)` shares one folder among all of pytest's workers."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if os.environ.get("PYTEST_XDIST_WORKER") else root

    @contextmanager
    def folder(name):
        with (root / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            is_new = not (root / name).exists()
            (root / name).mkdir(exist_ok=True)
            yield root / name, is_new

    return folder


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets."""
    if not (DATA / "spamassassin.tar.xz").exists():
        pytest.skip(f"put the public data sets in {DATA}, or set NBMILTER_TEST_DATA")
    return DATA


@pytest.fixture(scope="session")
def unpacked(shared, once):
    """`unpacked(name)` is the folder in `name.tar.xz`."""

    def unpack(name):
        with once(f"unpacked-{name}") as (folder, is_new):
            if is_new:
                public_data.unpack(name, folder)
        return folder / name

    return unpack


@pytest.fixture(scope="session")
def corpus_index(unpacked):
    return unpacked("spamassassin") / "index"


@pytest.fixture(scope="session")
def corpus(corpus_index):
    """The public corpus as (label, path), in order of arrival."""
    return public_data.read_index(corpus_index)


@pytest.fixture(scope="session")
def trained_state(corpus, once):
    """A state folder taught the first 4,000 messages of the corpus. Copy it before changing it."""
    with once("trained") as (folder, is_new):
        if is_new:
            arguments = [word for label, path in corpus[:4000] for word in (f"--{label}", path)]
            Site(folder).run("learn", *arguments)
    return folder / "state"


@pytest.fixture(scope="session")
def sample_state(once):
    """A state folder taught the first 250 of each label in `tests.samples`. Copy it too."""
    from tests import samples

    with once("samples") as (folder, is_new):
        if is_new:
            Site(folder).learn(ham=samples.ham(250), spam=samples.spam(250))
    return folder / "state"


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_database(request):
    """Makes a value for the `database` setting, once for each kind of ledger."""
    if request.param == "sqlite":
        return lambda: None
    return request.getfixturevalue("postgresql").new_database


@pytest.fixture
def site(tmp_path):
    """A configuration with an empty state."""
    return Site(tmp_path)


@pytest.fixture
def trained_site(site, sample_state):
    shutil.copytree(sample_state, site.state)
    return site
