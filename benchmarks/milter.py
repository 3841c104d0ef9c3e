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

WORKERS = 2


def measure(corpus, state, soak):
    unseen = [message for _, message in corpus[mail.TAUGHT :]]
    large = list(mail.large(corpus, 400))
    with ExitStack() as stack:

        def daemon(**settings):
            site = Site(stack.enter_context(scratch_folder("speed")), state=str(state))
            started = stack.enter_context(Daemon(site, workers=WORKERS, **settings))
            return started.listen, [started.child.process.pid]

        rspamd = stack.enter_context(Rspamd(stack.enter_context(scratch_folder("peer")), WORKERS))
        rspamd.learn(corpus[: mail.TAUGHT])
        peer, builtin = (rspamd.tcp, rspamd.pids), daemon()
        # While ours is the only daemon, which would otherwise share its libraries with the others.
        for server in (builtin, peer):
            _cpu(unseen, *server)
        memory = _memory(builtin[1])
        yield Row("memory (PSS), two workers", "MB", memory, _memory(peer[1]), "Rspamd", 1 / 2)

        libmilter = daemon(engine="libmilter")
        for size, messages in (("corpus", unseen), ("large", large)):
            runs = [partial(_cpu, messages, *server) for server in (builtin, libmilter, peer)]
            ours, theirs, rspamds = side_by_side(*runs)
            yield Row(f"milter CPU, {size} mail", "µs", ours, rspamds, "Rspamd", 1 / 10)
            yield Row(f"`libmilter` CPU, {size} mail", "µs", theirs, rspamds, "Rspamd", 1 / 4)

        tails = side_by_side(*(partial(_tail, unseen, server[0]) for server in (builtin, peer)))
        yield Row("latency at 8 connections, p99", "ms", *tails, "Rspamd", 1 / 5)

        path = stack.enter_context(scratch_folder("socket")) / "milter.sock"
        on_unix = daemon(listen=f"unix:{path}", socket={"mode": "0666"})
        yield from _delays(unseen[:500], "TCP", builtin[0], rspamd.tcp)
        yield from _delays(unseen[:500], "Unix socket", on_unix[0], rspamd.unix)

        before = _memory(builtin[1])
        for _ in range(soak // len(unseen) + 1):
            _tail(unseen, builtin[0])
        name = f"memory after {soak:,} more messages"
        yield Row(name, "MB", _memory(builtin[1]), before, "itself before", 1.05)


def _send(listen, message):
    started = time.perf_counter()
    with Client(Address(listen)) as client:
        client.ask(message)
    return time.perf_counter() - started


def _family(pids):
    parents = [psutil.Process(pid) for pid in pids]
    return parents + [child for parent in parents for child in parent.children(recursive=True)]


def _cpu(messages, listen, pids):
    """Microseconds of user and system time for a message on a connection of its own."""

    def used():
        # The kernel's clock of a whole process, which is finer than the ticks in /proc.
        return sum(time.clock_gettime(~process.pid << 3 | 2) for process in _family(pids))

    before = used()
    for message in messages:
        _send(listen, message)
    return (used() - before) / len(messages) * 1e6


def _tail(messages, listen):
    with ThreadPoolExecutor(8) as clients:
        seconds = list(clients.map(partial(_send, listen), messages))
    return statistics.quantiles(seconds, n=100)[-1] * 1000


def _memory(pids):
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
