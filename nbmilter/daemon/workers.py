"""Keeps the workers alive. One that dies or hangs is replaced."""

import os
import signal
import socket
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from nbmilter.daemon.chores import MOST_LETTERS
from nbmilter.daemon.snapshot import Snapshot
from nbmilter.daemon.worker import HEARTBEAT
from nbmilter.filter.correspondents import Letter
from nbmilter.monitoring.logs import log
from nbmilter.monitoring.metrics import Meters

TICK_SECONDS = 0.2
HUNG_SECONDS = 10
_MOST_BYTES = 1 << 20  # of one letter, which is more than a channel carries


@dataclass
class _Worker:
    pid: int
    channel: socket.socket
    place: int  # its number, which its replacement inherits
    is_ready: bool = False
    silent_ticks: int = 0  # ticks and not seconds, so that a paused machine kills nobody


class Workers:
    def __init__(
        self, work: Callable[[socket.socket, int], None], snapshot: Snapshot, meters: Meters
    ) -> None:
        """`work` runs in each new process, with its end of the channel and its number."""
        self.letters: deque[Letter] = deque(maxlen=MOST_LETTERS)  # that the workers have seen
        self._work = work
        self._snapshot = snapshot
        self._meters = meters
        self._workers: list[_Worker] = []
        self._is_stopping = False

    def __len__(self) -> int:
        return len(self._workers)

    @property
    def is_ready(self) -> bool:
        return bool(self._workers) and all(worker.is_ready for worker in self._workers)

    def fill(self, size: int) -> None:
        for place in set(range(size)) - {worker.place for worker in self._workers}:
            self._workers.append(self._start(place))

    def tell(self) -> None:
        """Send every worker the snapshot."""
        for worker in self._workers:
            try:
                self._snapshot.send(worker.channel)
            except OSError:  # it is dead, or has read nothing for a long time
                os.kill(worker.pid, signal.SIGKILL)

    def tick(self) -> None:
        """Wait one tick, then hear the workers and reap the dead."""
        time.sleep(TICK_SECONDS)
        for worker in list(self._workers):
            worker.silent_ticks += 1
            self._hear(worker)
            if worker.silent_ticks * TICK_SECONDS > HUNG_SECONDS:
                os.kill(worker.pid, signal.SIGKILL)
            pid, status = os.waitpid(worker.pid, os.WNOHANG)
            if pid:
                self._reap(worker, os.waitstatus_to_exitcode(status))

    def dismiss(self) -> None:
        """Ask every worker to end once its connections have."""
        self._is_stopping = True
        for worker in self._workers:
            worker.channel.shutdown(socket.SHUT_WR)

    def _hear(self, worker: _Worker) -> None:
        with suppress(OSError):
            while news := worker.channel.recv(_MOST_BYTES):
                worker.is_ready, worker.silent_ticks = True, 0
                if news != HEARTBEAT:
                    self.letters.append(msgspec.msgpack.decode(news, type=Letter))

    def _start(self, place: int) -> _Worker:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        ours.setblocking(False)
        self._snapshot.send(ours)
        if pid := os.fork():
            theirs.close()
            return _Worker(pid, ours, place)
        try:
            for channel in (ours, *(worker.channel for worker in self._workers)):
                channel.close()
            self._snapshot.release()
            self._meters.become_worker(place)
            self._work(theirs, place)
        finally:  # whatever happened, never run on into the supervisor's code
            if failure := sys.exception():
                log("error", "worker failed", trace="".join(traceback.format_exception(failure)))
            os._exit(1 if failure else 0)

    def _reap(self, worker: _Worker, exit_code: int) -> None:
        self._hear(worker)
        self._workers.remove(worker)
        worker.channel.close()
        if exit_code or not self._is_stopping:
            self._meters.errors["worker"].inc()
            hung = worker.silent_ticks * TICK_SECONDS > HUNG_SECONDS
            log("error", "worker hung" if hung else "worker died", pid=worker.pid, exit=exit_code)
