"""Clients that misbehave, and many at once. Only the connection at fault is closed."""

import os
import resource
import signal
import time
from contextlib import ExitStack

import psutil
import pytest

from nbmilter.config.values import Address
from nbmilter.errors import Error
from nbmilter.milter.client import connect
from nbmilter.milter.wire import packet
from tests import samples
from tests.daemon.load import mail_load
from tests.hostile import parts
from tests.milter.packets import OFFER, STEPS
from tests.servers.base import free_port, wait_until
from tests.servers.daemon import ENGINES, Daemon
from tests.servers.postfix import Postfix

[SPAM] = samples.spam(1)
BAD = [b"\x7f\xff\xff\xffB", OFFER + packet(b"?"), OFFER + packet(b"L", b"x")]
FAST_CLOCK = "import time\ntime.monotonic = lambda real=time.monotonic: real() * 30\n"


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def dial(daemon):
    return connect(Address(daemon.listen), timeout=20)


def until_closed(connection):
    try:
        return connection.makefile("rb").read()
    except ConnectionResetError:
        return b""


@pytest.mark.parametrize("engine", ENGINES)
def test_bad_clients_disturb_no_mail(trained_site, engine):
    with Daemon(trained_site, engine=engine) as daemon, Postfix(daemon.listen) as postfix:
        workers = daemon.workers()
        with mail_load(postfix) as verdicts, dial(daemon) as silent:
            silent.sendall(OFFER + STEPS[1][:9])
            for bad in BAD[:2] if engine == "libmilter" else BAD:  # it ignores a step out of turn
                with dial(daemon) as connection:
                    connection.sendall(bad)
                    assert b"verdict" not in until_closed(connection)
            for steps in range(len(STEPS) + 1):
                with dial(daemon) as connection:
                    connection.sendall(b"".join(STEPS[:steps]))
            with dial(daemon) as slow:
                for byte in b"".join(STEPS) + packet(b"Q"):
                    slow.sendall(bytes([byte]))
                assert b"verdict=" in until_closed(slow)
        assert set(verdicts) == {"ham", "spam"}
        assert daemon.workers() == workers
        wait_until(lambda: daemon.metric("nbmilter_connections") == 0)


def test_a_silent_connection_is_closed(site):
    with Daemon(site, connections={"idle_seconds": 1}) as daemon, dial(daemon) as silent:
        assert until_closed(silent) == b""
        assert daemon.metric("nbmilter_errors_total", kind="protocol") == 1


def test_sessions_that_are_open_together_spread_over_the_workers(site):
    with Daemon(site, workers=2) as daemon, ExitStack() as stack:
        before = [worker.num_fds() for worker in daemon.workers()]
        for _ in range(100):
            stack.enter_context(daemon.client())
        opened = [x.num_fds() - had for x, had in zip(daemon.workers(), before, strict=True)]
        assert min(opened) > 20


def test_a_client_that_reads_late_gets_its_whole_answer_and_holds_up_nobody(trained_site):
    forged = 200_000  # their removals are more than a socket holds
    with Daemon(trained_site, workers=1) as daemon, dial(daemon) as late:
        headers = packet(b"L", b"X-Spam\0No\0") * forged
        late.sendall(OFFER + STEPS[1] + headers + packet(b"E"))
        wait_until(lambda: daemon.metric("nbmilter_scan_seconds_count"))
        assert daemon.stamp(SPAM).verdict == "spam"
        late.sendall(packet(b"Q"))
        assert until_closed(late).count(b"X-Spam\0\0") == forged


def test_a_connection_waits_while_there_is_no_file_descriptor_for_it(trained_site):
    with Daemon(trained_site, workers=1) as daemon, dial(daemon) as waiting:
        [worker] = daemon.workers()
        usual = worker.rlimit(resource.RLIMIT_NOFILE)
        worker.rlimit(resource.RLIMIT_NOFILE, (3, usual[1]))
        waiting.sendall(b"".join(STEPS) + packet(b"Q"))
        wait_until(lambda: "Too many open files" in daemon.log())
        worker.rlimit(resource.RLIMIT_NOFILE, usual)
        assert b"verdict=" in until_closed(waiting)


def test_two_thousand_connections_and_then_the_limit(trained_site):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with Daemon(trained_site, workers=1, connections={"limit": 2000}) as daemon:
        [worker] = daemon.workers()
        before = worker.memory_info().rss
        with ExitStack() as stack:
            clients = [stack.enter_context(daemon.client()) for _ in range(2000)]
            for number, client in enumerate(clients):
                client.begin(samples.message(("ham", "spam")[number % 2], number % 200))
            wait_until(lambda: daemon.metric("nbmilter_connections") == 2000)
            with pytest.raises(Error):
                daemon.ask(SPAM)
            assert worker.memory_info().rss - before < 50e6
            flags = [client.finish().header("X-Spam-Flag") for client in clients]
        assert flags == ["", "YES"] * 1000
        assert daemon.metric("nbmilter_errors_total", kind="refused") == 1
        wait_until(lambda: daemon.metric("nbmilter_connections") == 0)
        assert daemon.stamp(SPAM).verdict == "spam"


def test_two_thousand_large_messages_at_once(trained_site):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    large = parts(b"\nhello", b"Content-Type: application/pdf\n\n" + (b"A" * 76 + b"\n") * 4500)
    with Daemon(trained_site, workers=1) as daemon, ExitStack() as stack:
        clients = [stack.enter_context(daemon.client()) for _ in range(2000)]
        for client in clients:
            client.begin(large)
        assert daemon.workers()[0].memory_info().rss < 250e6
        assert all(client.finish().added for client in clients)


@pytest.mark.parametrize("engine", ENGINES)
def test_open_smtp_sessions_keep_their_filter_through_a_restart(trained_site, engine):
    old, new = (Daemon(trained_site, engine=engine) for _ in range(2))
    with old, Postfix(old.listen) as postfix, postfix.connect() as idle, postfix.connect() as busy:
        workers = old.workers()
        busy.mail("a@example.net")
        busy.rcpt("alice@example.org")
        old.child.process.send_signal(signal.SIGTERM)
        assert old.child.process.wait(10) == 0
        with new:
            assert (
                postfix.send(SPAM).code
                == idle.submit(SPAM).code
                == busy.data(SPAM.decode())[0]
                == 250
            )
            assert [b"X-Spam-Flag: YES" in path.read_bytes() for path in postfix.delivered(3)] == [
                True
            ] * 3
            idle.quit()
            busy.quit()
            wait_until(lambda: not any(map(is_alive, workers)), "the old workers to end")


def test_a_long_pause_before_data_costs_no_filter(trained_site):
    """Postfix has by then sent half of a packet."""
    (trained_site.folder / "sitecustomize.py").write_text(FAST_CLOCK)
    hurried = {"env": os.environ | {"PYTHONPATH": str(trained_site.folder)}}
    with (
        Daemon(trained_site, hurried) as daemon,
        Postfix(daemon.listen) as postfix,
        postfix.connect() as smtp,
    ):
        smtp.mail("a@example.net")
        for number in range(300):
            smtp.rcpt(f"somebody-with-a-long-name-{number}@example.org")
        time.sleep(2)
        assert smtp.data(SPAM.decode())[0] == 250
        assert b"X-Spam-Flag: YES" in postfix.delivered()[0].read_bytes()


@pytest.mark.parametrize("engine", ENGINES)
def test_a_new_model_reaches_a_connection_that_is_open(site, engine):
    with Daemon(site, engine=engine) as daemon, daemon.client() as client:
        site.learn(ham=samples.ham(100), spam=samples.spam(100))
        model = site.json("status")["model"]
        wait_until(lambda: f"model={model}" in client.ask(SPAM).header("X-NBMilter"))
        assert daemon.metric("nbmilter_model_info", id=model) == 1
        assert daemon.metric("nbmilter_lessons") == 200
        assert daemon.metric("nbmilter_score_count") == 1


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("spelling", ["inet:[::1]:{port}", "inet:{port}@127.0.0.1", "unix:{path}"])
def test_the_kinds_of_socket_are_taken_once(site, engine, spelling, tmp_path_factory):
    listen = spelling.format(port=free_port(), path=tmp_path_factory.mktemp("s") / "m")
    for _ in range(2):  # the second time over what the first left behind
        with Daemon(site, engine=engine, listen=listen, workers=1):
            assert "answers" in site.run("ping").stdout
            assert "cannot listen" in site.run("serve", exits=(2,)).stderr
    assert "cannot reach" in site.run("ping", exits=(2,)).stderr
