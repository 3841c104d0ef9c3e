"""The built-in engine: asyncio moves the bytes of each connection's `Conversation`.

A connection that misbehaves is closed alone, and the mail server goes on without the filter.
"""

import asyncio
import socket
import time
from contextlib import suppress
from functools import partial
from typing import cast

from nbmilter.milter.conversation import Conversation
from nbmilter.milter.service import Service
from nbmilter.milter.wire import ProtocolError

HANDSHAKE_SECONDS = 30
MEMORY_BYTES = 512 << 20  # for all of a worker's messages in progress


class Engine:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.connections: set[_Connection] = set()
        self.held = 0

    async def serve(self, listeners: list[socket.socket], stop: asyncio.Event) -> None:
        loop = asyncio.get_running_loop()
        servers = [
            await loop.create_server(
                partial(_Connection, self, each.family != socket.AF_UNIX),
                sock=each,
                backlog=socket.SOMAXCONN,
            )
            for each in listeners
        ]
        while not stop.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), 0.25)
            self._close_the_silent()
            self.service.meters.connections.set(len(self.connections))
        for server in servers:
            server.close()

    def is_busy(self) -> bool:
        return bool(self.connections)

    def _close_the_silent(self) -> None:
        idle_seconds = self.service.mail_filter.settings.connections.idle_seconds
        for connection in list(self.connections):
            limit = idle_seconds if connection.talk.has_negotiated else HANDSHAKE_SECONDS
            if connection.silence > min(limit, idle_seconds):
                connection.drop("protocol", "it went silent")


class _Connection(asyncio.Protocol):
    def __init__(self, engine: Engine, is_tcp: bool) -> None:
        self._engine = engine
        self._is_tcp = self._delays_acks = is_tcp
        self._heard = time.monotonic()
        self._held = 0
        self.talk = Conversation(engine.service.session(), engine.service.record)

    @property
    def silence(self) -> float:
        return time.monotonic() - self._heard

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        engine = self._engine
        if len(engine.connections) >= engine.service.mail_filter.settings.connections.limit:
            self.drop("refused", "connections.limit is reached")
        else:
            engine.connections.add(self)

    def data_received(self, data: bytes) -> None:
        self._heard = time.monotonic()
        try:
            answer = self.talk.receive(data)
        except ProtocolError as error:
            self.drop("protocol", str(error))
            return
        if answer:
            self.transport.write(answer)
            self._delays_acks = self._is_tcp  # as the kernel does after each reply
        if self.talk.is_over:
            self.transport.close()
        elif not answer:
            self._await_more()
        elif self._held:
            self._hold(self.talk.held_bytes())

    def _await_more(self) -> None:
        if self._delays_acks:  # and the server holds its next packet back for 40 ms, until the ACK
            self._delays_acks = False
            connection = self.transport.get_extra_info("socket")
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        self._hold(self.talk.held_bytes())
        if self._engine.held > MEMORY_BYTES:
            self.drop("refused", "the messages in progress fill the memory set aside for them")

    def _hold(self, size: int) -> None:
        self._engine.held += size - self._held
        self._held = size

    def pause_writing(self) -> None:
        self.transport.pause_reading()  # or a client that never reads would fill our memory

    def resume_writing(self) -> None:
        self.transport.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._hold(0)
        self._engine.connections.discard(self)

    def drop(self, kind: str, reason: str) -> None:
        self._engine.service.closed_early(kind, reason)
        self.transport.abort()
