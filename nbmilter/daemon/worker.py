"""One process that serves mail.

Its channel to the supervisor brings each new filter in and carries a heartbeat and each outgoing
letter out. When the supervisor hangs up, or dies, the worker takes no more connections, and
ends when the mail server has closed those that it has. It cannot tell an idle one from one that is
about to bring a message, and Postfix never connects twice in one SMTP session.
"""

import asyncio
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Protocol, cast

import msgspec
import uvloop

from nbmilter.daemon import snapshot
from nbmilter.errors import Error
from nbmilter.filter.correspondents import Letter
from nbmilter.milter.service import Service
from nbmilter.monitoring import logs
from nbmilter.monitoring.metrics import Meters

HEARTBEAT = b"."
LINGER_SECONDS = 600  # twice as long as Postfix lets a client be silent
_BEAT_SECONDS = 0.5


class Engine(Protocol):
    async def serve(self, listeners: list[socket.socket], stop: asyncio.Event) -> None:
        """Take connections until `stop`. Those that are open are served afterwards too."""

    def is_busy(self) -> bool: ...


def engine_named(name: str) -> Callable[[Service], Engine]:
    if name == "libmilter" and sys.version_info >= (3, 12):
        raise Error(
            "engine: libmilter needs Python 3.11, since pymilter uses freed memory on later "
            "versions. Use `engine: builtin`, which gives the same verdicts"
        )
    try:
        return cast(Callable[[Service], Engine], import_module(f"nbmilter.milter.{name}").Engine)
    except ImportError:
        raise Error(
            "engine: libmilter needs pymilter. Install gcc, python3-dev and libmilter-dev, "
            "then pip install '.[libmilter]'"
        ) from None


def run(listeners: list[socket.socket], channel: socket.socket, meters: Meters) -> None:
    for number in (signal.SIGHUP, signal.SIGINT):  # these are the supervisor's to act on
        signal.signal(number, signal.SIG_IGN)
    with suppress(OSError):  # let the mail server finish writing before we wake to read
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))

    def send(letter: Letter) -> None:
        try:
            channel.send(msgspec.msgpack.encode(letter), socket.MSG_DONTWAIT)
        except OSError:
            meters.errors["senders"].inc()

    if mail_filter := snapshot.receive(channel):
        loop = uvloop.new_event_loop()
        call_later = partial(loop.call_soon_threadsafe, loop.call_later)
        service = Service(mail_filter, meters, send, call_later)
        del mail_filter  # or the first model would stay in memory for good
        loop.run_until_complete(_serve(listeners, channel, service))
        service.close()


async def _serve(listeners: list[socket.socket], channel: socket.socket, service: Service) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def take_news() -> None:
        with suppress(ConnectionError):
            if mail_filter := snapshot.receive(channel):
                service.mail_filter = mail_filter
                logs.use(mail_filter.settings.log.format)
                return
        loop.remove_reader(channel)
        stop.set()

    def beat() -> None:
        with suppress(OSError):
            channel.send(HEARTBEAT, socket.MSG_DONTWAIT)
        loop.call_later(_BEAT_SECONDS, beat)

    loop.add_reader(channel, take_news)
    loop.add_signal_handler(signal.SIGTERM, stop.set)
    beat()
    engine = engine_named(service.mail_filter.settings.engine)(service)
    await engine.serve(listeners, stop)
    deadline = time.monotonic() + LINGER_SECONDS
    await asyncio.sleep(0.05)  # so that a connection just accepted is counted
    while engine.is_busy() and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
