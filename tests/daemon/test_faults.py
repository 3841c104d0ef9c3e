"""Faults under load through Postfix. No mail is lost or misjudged, and the daemon recovers."""

import os
import re
import resource
import signal
import sys
import time
from functools import partial

import pytest

from nbmilter.classifier.bayes import SLOTS
from nbmilter.config.values import Address
from nbmilter.daemon.worker import engine_named
from nbmilter.errors import Error
from nbmilter.store import model_file
from tests import samples
from tests.daemon.load import mail_load
from tests.servers.base import Child, is_listening, wait_until
from tests.servers.daemon import ENGINES, Daemon
from tests.servers.postfix import Postfix

[SPAM] = samples.spam(1)
both_engines = pytest.mark.parametrize("engine", ENGINES)


def all_judged(verdicts):
    return set(verdicts) == {"ham", "spam"}


def put_in_place(path, content):
    path.with_suffix(".new").write_bytes(content)
    os.replace(path.with_suffix(".new"), path)


@both_engines
def test_a_killed_worker_and_a_hung_one_are_replaced(trained_site, engine):
    with (
        Daemon(trained_site, engine=engine) as daemon,
        Postfix(daemon.listen) as postfix,
        mail_load(postfix) as verdicts,
    ):
        killed, hung = daemon.workers()
        killed.kill()
        hung.suspend()
        wait_until(lambda: len(set(daemon.workers()) - {killed, hung}) == 2)
        assert daemon.metric("nbmilter_errors_total", kind="worker") == 2
    assert "worker hung" in daemon.log()
    assert verdicts.count(None) <= 4  # those that the two were handling
    assert all_judged(verdicts[-5:])


@both_engines
def test_a_restart(trained_site, engine):
    with (
        Daemon(trained_site, engine=engine) as daemon,
        Postfix(daemon.listen) as postfix,
        mail_load(postfix) as verdicts,
    ):
        daemon.stop()
        assert daemon.child.process.returncode == 0
        daemon.start()
    assert all_judged(verdicts[-5:])


@both_engines
def test_many_reloads_of_the_model_and_the_configuration(trained_site, engine):
    path = model_file.path_in(trained_site.state)
    with Daemon(trained_site, engine=engine) as daemon, Postfix(daemon.listen) as postfix:
        with mail_load(postfix, senders=1) as verdicts:
            for number in range(25):
                path.touch()
                daemon.reload(thresholds={"spam": 5 + number % 2})
            daemon.child.wait_until(lambda: daemon.log().count("model loaded") > 20)
        assert all_judged(verdicts)
        for worker in daemon.workers():  # each maps the last model, and has let the others go
            maps = partial(worker.memory_maps, grouped=False)
            wait_until(lambda maps=maps: sum(each.size == SLOTS * 4 for each in maps()) == 1)


def test_a_bad_model_or_configuration_leaves_the_old_one_in_force(trained_site):
    path = model_file.path_in(trained_site.state)
    good = path.read_bytes()
    damage = [
        partial(os.truncate, path, 5000),
        partial(path.write_bytes, b""),
        partial(put_in_place, path, good[:-1] + b"\1"),
        partial(put_in_place, path, re.sub(rb"model 2 [\d.]+", b"model 9 9.0.0", good, count=1)),
        path.unlink,
    ]
    with Daemon(trained_site) as daemon, Postfix(daemon.listen) as postfix:
        with mail_load(postfix) as verdicts:
            for done, harm in enumerate(damage, 1):
                harm()
                wait_until(lambda n=done: daemon.metric("nbmilter_errors_total", kind="model") >= n)
            daemon.reload(thresholds={"spam": "high"})
        assert daemon.metric("nbmilter_errors_total", kind="config") == 1
    assert all_judged(verdicts)
    assert "has format 9, from nbmilter 9.0.0" in daemon.log()
    assert "thresholds.spam" in daemon.log()


@both_engines
def test_starting_on_a_damaged_model_marks_mail_until_it_is_rebuilt(trained_site, engine):
    os.truncate(model_file.path_in(trained_site.state), 5000)
    with Daemon(trained_site, engine=engine, thresholds={"reject": 5}) as daemon:
        answer = daemon.ask(b"X-Spam-Flag: NO\n" + SPAM)
        assert (answer.refusal, answer.removed) == ("", [("X-Spam-Flag", 1)])
        assert answer.header("X-NBMilter").startswith("verdict=error;")
        assert daemon.metric("nbmilter_messages_total", verdict="error") == 1
        trained_site.run("rebuild")
        wait_until(lambda: daemon.ask(SPAM).refusal)


def test_a_state_folder_that_cannot_be_written(trained_site):
    """Without a history the daemon writes nothing, and a trainer out of room changes nothing."""

    def files():
        return {path: path.stat().st_mtime_ns for path in trained_site.state.iterdir()}

    full = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (20 << 20, 20 << 20))
    before, status = files(), trained_site.json("status")
    with (
        Daemon(trained_site, history={"enabled": False}) as daemon,
        Postfix(daemon.listen) as postfix,
        mail_load(postfix) as verdicts,
    ):
        time.sleep(0.5)
        assert files() == before
        [new] = samples.spam(1, first=9000)
        failed = trained_site.run("learn", "--spam", "-", stdin=new, exits=(2,), preexec_fn=full)
    assert "File too large" in failed.stderr
    assert all_judged(verdicts)
    assert trained_site.json("status") == status
    assert files().keys() == before.keys()


def test_a_stalled_log_stops_no_mail(trained_site):
    os.mkfifo(log := trained_site.folder / "unread")
    daemon = Daemon(trained_site, workers=1)
    with open(os.open(log, os.O_RDWR)), Child(trained_site.command("serve"), log) as daemon.child:
        wait_until(lambda: is_listening(Address(daemon.metrics_listen).port))
        assert {daemon.stamp(SPAM).verdict for _ in range(1000)} == {"spam"}


def test_only_the_supervisor_can_dismiss_a_worker(trained_site):
    with Daemon(trained_site, workers=1) as daemon, daemon.client():
        daemon.workers()[0].terminate()
        time.sleep(0.5)
        with daemon.client(timeout=5) as client:
            assert client.ask(samples.spam(1)[0]).header("X-Spam-Flag")


def test_workers_end_when_the_supervisor_is_killed(site):
    with Daemon(site) as daemon:
        workers = daemon.workers()
        daemon.child.process.send_signal(signal.SIGKILL)
        wait_until(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers))
        daemon.start()
        assert daemon.stamp(SPAM).verdict == "untrained"


def test_a_python_without_memfd_create(trained_site):
    (trained_site.folder / "sitecustomize.py").write_text(
        "import os\nvars(os).pop('memfd_create', 0)"
    )
    environment = os.environ | {"PYTHONPATH": str(trained_site.folder)}
    with Daemon(trained_site, {"env": environment}) as daemon:
        assert daemon.stamp(samples.spam(1)[0]).verdict == "spam"


def test_libmilter_is_refused_where_pymilter_is_unsound(monkeypatch):
    monkeypatch.setattr(sys, "version_info", (3, 12, 0))
    with pytest.raises(Error, match="freed memory"):
        engine_named("libmilter")
