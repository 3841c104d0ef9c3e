"""The daemon beside Rspamd's milter: CPU, latency, the delay through Postfix, and memory."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import psutil

from benchmarks import mail
from benchmarks.peers import Rspamd
from benchmarks.table import Row, side_by_side
from nbmilter.config.values import Address
from nbmilter.milter.client import Client
from tests.command import Site
from tests.servers.base import scratch_folder
from tests.servers.daemon import Daemon
from tests.servers.postfix import Postfix


def measure(corpus, state, soak):
    unseen = [message for _, message in corpus[mail.TAUGHT :]]
    modern = [message for _, message in mail.with_html(corpus[mail.TAUGHT :])]
    large = list(mail.large(corpus, 400))
    with ExitStack() as stack:

        def daemon(workers, **settings):
            site = Site(stack.enter_context(scratch_folder("speed")), state=str(state))
            started = stack.enter_context(Daemon(site, workers=workers, **settings))
            return started.listen, [started.child.process.pid]

        def rspamd(workers):
            peer = stack.enter_context(Rspamd(stack.enter_context(scratch_folder("peer")), workers))
            peer.learn(corpus[: mail.TAUGHT])
            return peer.tcp, peer.pids, peer.unix

        # First, while neither shares its libraries with a twin.
        two, peer_one = daemon(2), rspamd(1)
        for server in (two, peer_one):
            cpu(unseen, server)
        held = memory(two[1]), memory(peer_one[1])
        yield Row("memory (PSS), two workers", "MB", *held, "Rspamd with one", 1 / 2)

        one, libmilter, peer_two = daemon(1), daemon(2, engine="libmilter"), rspamd(2)
        for size, messages in (("small", unseen), ("HTML", modern), ("large", large)):
            servers = one, peer_one, two, libmilter, peer_two
            used = side_by_side(*(partial(cpu, messages, each) for each in servers), rounds=5)
            yield Row(f"CPU, {size} mail, one worker each", "µs", *used[:2], "Rspamd", 1 / 10)
            yield Row(
                f"CPU, {size} mail, two workers each", "µs", used[2], used[4], "Rspamd", 1 / 10
            )
            yield Row(f"CPU, {size} mail, `libmilter`", "µs", *used[3:], "Rspamd", 1 / 4)

        tails = side_by_side(*(partial(_tail, unseen, server[0]) for server in (two, peer_two)))
        yield Row("latency at 8 connections, p99", "ms", *tails, "Rspamd", 1 / 5)

        path = stack.enter_context(scratch_folder("socket")) / "milter.sock"
        on_unix = daemon(2, listen=f"unix:{path}", socket={"mode": "0666"})
        yield from _delays(unseen[:500], "TCP", two[0], peer_two[0])
        yield from _delays(unseen[:500], "Unix socket", on_unix[0], peer_two[2])

        before = memory(two[1])
        for _ in range(soak // len(unseen) + 1):
            _tail(unseen, two[0])
        name = f"memory after {soak:,} more messages"
        yield Row(name, "MB", memory(two[1]), before, "itself before", 1.05)


def _send(listen, message, **envelope):
    started = time.perf_counter()
    with Client(Address(listen)) as client:
        client.ask(message, sender="sender@example.net", **envelope)
    return time.perf_counter() - started


def _family(pids):
    parents = [psutil.Process(pid) for pid in pids]
    return parents + [child for parent in parents for child in parent.children(recursive=True)]


def cpu(messages, server, envelope=dict):
    """Microseconds of user and system time for a message on a connection of its own."""
    listen, pids, *_ = server

    def used():
        # The kernel's clock of a whole process, which is finer than the ticks in /proc.
        return sum(time.clock_gettime(~process.pid << 3 | 2) for process in _family(pids))

    before = used()
    for message in messages:
        _send(listen, message, **envelope())
    return (used() - before) / len(messages) * 1e6


def _tail(messages, listen):
    with ThreadPoolExecutor(8) as clients:
        seconds = list(clients.map(partial(_send, listen), messages))
    return statistics.quantiles(seconds, n=100)[-1] * 1000


def memory(pids):
    return sum(process.memory_full_info().pss for process in _family(pids)) / 1e6


def _delays(messages, socket, ours, theirs):
    """Each message goes through a Postfix with no milter, with ours and with the peer's."""
    with ExitStack() as stack:
        servers = [Postfix(ours, "smtpd_milters ="), Postfix(ours), Postfix(theirs)]
        servers = [stack.enter_context(server) for server in servers]
        times = [[], [], []]
        for message in messages:
            for server, own in zip(servers, times, strict=True):
                started = time.perf_counter()
                server.send(message)
                own.append((time.perf_counter() - started) * 1000)
    plain, *filtered = times
    added = [statistics.median(b - a for a, b in zip(plain, own, strict=True)) for own in filtered]
    yield Row(f"median delay through Postfix, {socket}", "ms", *added, "Rspamd", 1 / 3)
    tail = statistics.quantiles(filtered[0], n=100)[-1]
    yield Row(f"whole SMTP session, {socket}, p99", "ms", tail, 40, "one stall", 1)
