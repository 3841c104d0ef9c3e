"""The built-in engine: it moves the bytes of each connection's `Conversation`.

A connection that misbehaves is closed alone, and the mail server goes on without the filter.
"""

import socket
import time
from functools import partial

from nbmilter.milter.conversation import Conversation
from nbmilter.milter.poller import ACCEPT, READ, WRITE, Poller
from nbmilter.milter.service import Service
from nbmilter.milter.wire import ProtocolError
from nbmilter.monitoring.logs import describe

HANDSHAKE_SECONDS = 30
MEMORY_BYTES = 512 << 20  # for all of a worker's messages in progress
_READ_BYTES = 100_000
_NO_WAIT = int(socket.MSG_DONTWAIT)


class Engine:
    def __init__(self, service: Service, listeners: list[socket.socket], poller: Poller) -> None:
        self.service, self.poller = service, poller
        self.connections: set[_Connection] = set()
        self.held = 0
        self._listeners = listeners

    def tick(self) -> bool:
        for listener in self._listeners:
            self._queue_for(listener)
        self._close_the_silent()
        self.service.meters.connections.set(len(self.connections))
        return bool(self._listeners)

    def stop_listening(self) -> None:
        while self._listeners:
            with self._listeners.pop() as listener:
                self.poller.forget(listener)

    def is_busy(self) -> bool:
        return bool(self.connections)

    def _queue_for(self, listener: socket.socket) -> None:
        """Go to the back of the kernel's queue of workers that a connection can wake.

        This also finds any connection that woke another worker in vain.
        """
        is_tcp = listener.family != socket.AF_UNIX
        self.poller.watch(listener, ACCEPT, partial(self._accept, listener, is_tcp))

    def _accept(self, listener: socket.socket, is_tcp: bool) -> None:
        try:
            accepted, _ = listener.accept()
        except BlockingIOError:  # another worker has it
            return
        except OSError as error:  # such as too many open files, so rest until the next tick
            self.poller.forget(listener)
            self.service.closed_early("refused", str(error))
            return
        if self.connections:  # so that sessions that are open together spread over the workers
            self._queue_for(listener)
        connection = _Connection(self, accepted, is_tcp)
        if len(self.connections) > self.service.mail_filter.settings.connections.limit:
            connection.drop("refused", "connections.limit is reached")
        else:
            connection.serve()

    def _close_the_silent(self) -> None:
        idle_seconds = self.service.mail_filter.settings.connections.idle_seconds
        now, handshake_seconds = time.monotonic(), min(HANDSHAKE_SECONDS, idle_seconds)
        for connection in [x for x in self.connections if now - x.heard > handshake_seconds]:
            if now - connection.heard > idle_seconds or not connection.talk.has_negotiated:
                connection.drop("protocol", "it went silent")


class _Connection:
    def __init__(self, engine: Engine, accepted: socket.socket, is_tcp: bool) -> None:
        self._engine, self._socket = engine, accepted
        self._is_tcp = self._delays_acks = is_tcp
        self._unsent = b""
        self._held = 0
        self.heard = time.monotonic()
        self.talk = Conversation(engine.service.session(), engine.service.record)
        engine.connections.add(self)
        engine.poller.watch(accepted, READ, self.serve)

    def serve(self) -> None:
        """Nothing is read while an answer waits, or a client that never reads would fill memory."""
        try:
            if self._unsent:
                self._send(self._unsent)
            else:
                self._receive()
        except BlockingIOError:
            return
        except ConnectionError:
            self._close()
        except ProtocolError as error:
            self.drop("protocol", str(error))
        except Exception as error:  # noqa: BLE001 - the boundary around one connection
            self.drop("protocol", describe(error))

    def drop(self, kind: str, reason: str) -> None:
        self._engine.service.closed_early(kind, reason)
        self._close()

    def _receive(self) -> None:
        data = self._socket.recv(_READ_BYTES, _NO_WAIT)
        self.heard = time.monotonic()
        if answer := self.talk.receive(data):
            self._send(answer)
        if self.talk.is_over or not data:
            self._close()
        elif not answer:
            self._await_more()
        elif self._held:
            self._hold(self.talk.held_bytes())

    def _send(self, answer: bytes) -> None:
        try:
            unsent = answer[self._socket.send(answer, _NO_WAIT) :]
        except BlockingIOError:
            unsent = answer
        if unsent or self._unsent:
            self._engine.poller.watch(self._socket, WRITE if unsent else READ, self.serve)
        self._unsent = unsent
        self._delays_acks = self._is_tcp  # as the kernel does after each reply

    def _await_more(self) -> None:
        # By Nagle's rule the server's next packet waits for our ACK, which Linux delays by 40 ms.
        if self._delays_acks:
            self._delays_acks = False
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        self._hold(self.talk.held_bytes())
        if self._engine.held > MEMORY_BYTES:
            self.drop("refused", "the messages in progress fill the memory set aside for them")

    def _hold(self, size: int) -> None:
        self._engine.held += size - self._held
        self._held = size

    def _close(self) -> None:
        self._hold(0)
        self._engine.connections.discard(self)
        self._engine.poller.forget(self._socket)
        self._socket.close()
