"""Runs that overlap, are killed, or find the disk full."""

import resource
import signal
import subprocess
import sys

import pytest

from nbmilter.learning.recording import rebuild
from tests import samples
from tests.command import Site
from tests.learning.office import stamped
from tests.servers.base import require_root
from tests.servers.postgresql import PostgreSQL

# Runs the command, but dies as SIGKILL would have it when it first calls the named function.
KILLED_AT = """
import os, sys
from nbmilter.__main__ import main
name = sys.argv.pop(1)
sys.setprofile(lambda frame, *_: frame.f_code.co_qualname == name and os.kill(os.getpid(), 9))
main()
"""


@pytest.fixture
def office(office):
    for number, message in enumerate(samples.spam(6, first=1000)):
        office.put(stamped(message, "ham"), ".Junk", "", f"user{number}")
    office.report("junk", stamped(samples.message("spam", 2000), "ham"))
    return office


def assert_job_done(office):
    assert office.lessons() == (250, 257)
    assert len(office.votes()) == 7
    assert list(office.spool.iterdir()) == []
    model = office.model().id
    rebuild(office.site.settings)
    assert office.model().id == model


def test_runs_at_once_do_no_harm(office):
    runs = [subprocess.Popen(office.site.command("retrain")) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert_job_done(office)


def test_what_one_host_learns_another_does_not_learn_again(office, tmp_path_factory):
    with PostgreSQL() as server:
        office.site.configure(database=server.new_database())
        office.site.learn(samples.ham(250), samples.spam(250))
        shared = {key: office.site.values[key] for key in ("database", "retrain")}
        hosts = [office.site, Site(tmp_path_factory.mktemp("host"), **shared)]
        runs = [subprocess.Popen(host.command("retrain")) for host in hosts]
        assert [run.wait() for run in runs] == [0, 0]
        assert [host.json("retrain")["opened"] for host in hosts] == [0, 0]
        assert {host.json("status")["model"] for host in hosts} == {office.model().id}
        assert_job_done(office)


@pytest.mark.parametrize(
    "step", ["Ledger.add_votes", "sync", "RootTransaction._do_commit", "Spool.empty"]
)
def test_a_killed_run_leaves_a_whole_model_and_the_next_finishes(office, step):
    command = [sys.executable, "-c", KILLED_AT, step, "retrain", "--config", office.site.config]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    assert office.lessons() == (250, 257 if step == "Spool.empty" else 250)
    office.retrain()
    assert_job_done(office)


def test_a_run_killed_between_commit_and_publishing_is_published_by_the_next(office):
    path = office.site.state / "model.nbm"
    old = path.read_bytes()
    office.retrain()
    path.write_bytes(old)
    office.retrain()
    assert_job_done(office)


@pytest.mark.parametrize("room", [1000, 20_000_000])
def test_a_full_disk_leaves_the_old_model_and_the_next_run_finishes(office, room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    assert "Traceback" not in office.site.run("retrain", exits=(2,), preexec_fn=limit).stderr
    assert office.lessons() == (250, 250)
    office.retrain()
    assert_job_done(office)


def test_state_keeps_its_owner_when_root_retrains(office):
    require_root("test of owners")
    subprocess.run(["chown", "-R", "65534:65534", office.site.state], check=True)
    office.retrain()
    found = {(p.stat().st_uid, p.stat().st_mode & 0o007) for p in office.site.state.iterdir()}
    assert found == {(65534, 0)}
