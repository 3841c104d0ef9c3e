"""One process that serves mail.

Its channel to the supervisor brings each new filter in and carries a heartbeat and each outgoing
letter out. When the supervisor hangs up, or dies, the worker finishes its messages and ends.
"""

import asyncio
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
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
_BEAT_SECONDS = 0.5


class Engine(Protocol):
    async def serve(self, listener: socket.socket, stop: asyncio.Event) -> None: ...


def engine_named(name: str) -> Callable[[Service], Engine]:
    try:
        return cast(Callable[[Service], Engine], import_module(f"nbmilter.milter.{name}").Engine)
    except ImportError:
        raise Error(
            "engine: libmilter needs pymilter. Install gcc, python3-dev and libmilter-dev, "
            "then pip install '.[libmilter]'"
        ) from None


def run(listener: socket.socket, channel: socket.socket, meters: Meters) -> None:
    for number in (signal.SIGHUP, signal.SIGINT):  # these are the supervisor's to act on
        signal.signal(number, signal.SIG_IGN)
    with suppress(OSError):  # let the mail server finish writing before we wake to read
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))

    def note(letter: Letter) -> None:
        try:
            channel.send(msgspec.msgpack.encode(letter), socket.MSG_DONTWAIT)
        except OSError:
            meters.errors["senders"].inc()

    if mail_filter := snapshot.receive(channel):
        service = Service(mail_filter, meters, note)
        del mail_filter  # or the first model would stay in memory for good
        uvloop.run(_serve(listener, channel, service))
        service.history.close()


async def _serve(listener: socket.socket, channel: socket.socket, service: Service) -> None:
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
    await engine_named(service.mail_filter.settings.engine)(service).serve(listener, stop)
