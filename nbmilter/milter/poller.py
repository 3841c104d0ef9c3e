"""Calls a function whenever its socket is ready.

asyncio cannot wait with EPOLLEXCLUSIVE. Every connection would wake every worker, and with four
workers that adds a fifth to the cost of a message.
"""

import select
import socket
import time
from collections.abc import Callable

_EPOLLEXCLUSIVE = 1 << 28  # conda's builds of Python lack the name

READ, WRITE = select.EPOLLIN, select.EPOLLOUT
ACCEPT = select.EPOLLIN | _EPOLLEXCLUSIVE  # wakes the idle process that has watched longest


class Poller:
    def __init__(self) -> None:
        self._epoll = select.epoll()
        self._calls: dict[int, Callable[[], None]] = {}

    def watch(self, watched: socket.socket, event: int, call: Callable[[], None]) -> None:
        """It starts afresh, behind other watchers. A call may find that it has nothing to do."""
        self.forget(watched)
        self._epoll.register(watched, event)
        self._calls[watched.fileno()] = call

    def forget(self, watched: socket.socket) -> None:
        if self._calls.pop(watched.fileno(), None):
            self._epoll.unregister(watched)

    def run(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            for number, _ in self._epoll.poll(left, 64):
                if call := self._calls.get(number):
                    call()
