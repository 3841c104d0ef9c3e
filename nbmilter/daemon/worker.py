"""One process that serves mail.

Its channel to the supervisor brings each new filter in and carries a heartbeat and each outgoing
letter out. When the supervisor hangs up, or dies, the worker takes no more connections, and
ends when the mail server has closed those that it has. It cannot tell an idle one from one that is
about to bring a message, and Postfix never connects twice in one SMTP session.
"""

import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Protocol, cast

import msgspec

from nbmilter.daemon import snapshot
from nbmilter.errors import Error
from nbmilter.filter.correspondents import Letter
from nbmilter.milter.poller import READ, Poller
from nbmilter.milter.service import Service
from nbmilter.monitoring import logs
from nbmilter.monitoring.metrics import Meters

HEARTBEAT = b"."
LINGER_SECONDS = 600  # twice as long as Postfix lets a client be silent
_TICK_SECONDS = 0.1


class Engine(Protocol):
    def tick(self) -> bool:
        """Do what is done by the clock, and say whether it is still listening."""

    def stop_listening(self) -> None:
        """The connections that are open are still served."""

    def is_busy(self) -> bool: ...


EngineClass = Callable[[Service, list[socket.socket], Poller], Engine]


def engine_named(name: str) -> EngineClass:
    if name == "libmilter" and sys.version_info >= (3, 12):
        raise Error(
            "engine: libmilter needs Python 3.11, since pymilter uses freed memory on later "
            "versions. Use `engine: builtin`, which gives the same verdicts"
        )
    try:
        return cast(EngineClass, import_module(f"nbmilter.milter.{name}").Engine)
    except ImportError:
        raise Error(
            "engine: libmilter needs pymilter. Install gcc, python3-dev and libmilter-dev, "
            "then pip install '.[libmilter]'"
        ) from None


def run(listeners: list[socket.socket], channel: socket.socket, meters: Meters) -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):  # the supervisor acts on these
        signal.signal(number, signal.SIG_IGN)
    with suppress(OSError):  # let the mail server finish writing before we wake to read
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))

    def send(letter: Letter) -> None:
        try:
            channel.send(msgspec.msgpack.encode(letter), socket.MSG_DONTWAIT)
        except OSError:
            meters.errors["senders"].inc()

    if mail_filter := snapshot.receive(channel):
        service = Service(mail_filter, meters, send)
        del mail_filter  # or the first model would stay in memory for good
        _serve(listeners, channel, service)
        service.close()


def _serve(listeners: list[socket.socket], channel: socket.socket, service: Service) -> None:
    poller, is_stopping = Poller(), False

    def take_news() -> None:
        nonlocal is_stopping
        with suppress(ConnectionError):
            if mail_filter := snapshot.receive(channel):
                service.mail_filter = mail_filter
                logs.use(mail_filter.settings.log.format)
                return
        poller.forget(channel)
        is_stopping = True

    def work() -> None:
        with suppress(OSError):
            channel.send(HEARTBEAT, socket.MSG_DONTWAIT)
        poller.run(_TICK_SECONDS)
        service.catch_up()

    poller.watch(channel, READ, take_news)
    engine = engine_named(service.mail_filter.settings.engine)(service, listeners, poller)
    while engine.tick() and not is_stopping:
        work()
    engine.stop_listening()
    deadline = time.monotonic() + LINGER_SECONDS
    work()  # so that a connection just accepted is counted
    while engine.is_busy() and time.monotonic() < deadline:
        engine.tick()
        work()
