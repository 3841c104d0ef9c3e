"""Appends to the history, keeps it within its bounds, and erases from it.

Mail never waits for the disk. Records wait in memory for a thread, and are dropped if too many do.
"""

import fcntl
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from nbmilter.classifier.example import key_of
from nbmilter.config.settings import Settings
from nbmilter.monitoring import history
from nbmilter.monitoring.history import FEATURES, RECORDS, Record
from nbmilter.monitoring.logs import describe, log
from nbmilter.store import state

MOST_WAITING = 2000  # records
_IOV_MAX = 1024  # the most that one system call writes
_PAUSE_SECONDS = 0.15  # after a write, so that a busy worker writes many at once
_LAST_SECONDS = 2  # that a worker waits for the disk when it ends
_SEGMENT_SECONDS = 3600
_SEGMENTS = 64  # a segment is at most 1/64 of the limit, so pruning frees a little at a time


class Writer:
    """One worker's. `settings` gives those in force, and `count_loss` takes a number of records."""

    def __init__(self, settings: Callable[[], Settings], count_loss: Callable[[int], None]) -> None:
        self._settings, self._count_loss = settings, count_loss
        self._waiting: deque[tuple[Record, bytes]] = deque()
        self._has_work, self._closing = threading.Event(), threading.Event()
        self._segment, self._begun, self._written = "", 0.0, 0
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def add(self, record: Record, packed: bytes) -> None:
        if len(self._waiting) >= MOST_WAITING:
            self._count_loss(1)
            return
        self._waiting.append((record, packed))
        if not self._has_work.is_set():
            self._has_work.set()

    def close(self) -> None:
        self._closing.set()
        self._has_work.set()
        self._thread.join(_LAST_SECONDS)

    def _run(self) -> None:
        last_problem = ""
        while self._waiting or not self._closing.is_set():
            if not self._waiting:
                self._has_work.wait()
                self._has_work.clear()
                continue
            batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), _IOV_MAX))]
            try:
                self._write(batch, self._settings())
                last_problem = ""
            except Exception as failure:  # noqa: BLE001 - the boundary around one batch
                self._count_loss(len(batch))
                self._segment = ""
                if (problem := describe(failure)) != last_problem:
                    log("error", "history not written", reason=(last_problem := problem))
            if len(batch) < _IOV_MAX:
                self._closing.wait(_PAUSE_SECONDS)

    def _write(self, batch: list[tuple[Record, bytes]], settings: Settings) -> None:
        folder, now = history.folder(settings), time.time()
        is_full = self._written > _most_bytes(settings) / _SEGMENTS
        if not self._segment or is_full or abs(now - self._begun) > _SEGMENT_SECONDS:
            state.prepare(settings.state)
            state.prepare_below(folder)
            prune(settings)
            self._segment, self._begun, self._written = f"{now:.3f}-{os.getpid()}", now, 0
        with _locked(settings, fcntl.LOCK_SH):
            with state.open_owned(folder / f"{self._segment}{FEATURES}") as file:
                offset = file.seek(0, os.SEEK_END)
                for record, packed in batch:
                    record.offset, record.size = offset, len(packed)
                    offset += len(packed)
                self._written += os.writev(file.fileno(), [packed for _, packed in batch])
            with state.open_owned(folder / f"{self._segment}{RECORDS}") as file:
                file.seek(0, os.SEEK_END)
                self._written += file.write(_encoded([record for record, _ in batch]))


def prune(settings: Settings) -> None:
    """Past the size, the oldest features go first, until they take less than half of it."""
    files = []
    with suppress(FileNotFoundError), os.scandir(history.folder(settings)) as listing:
        for entry in listing:
            with suppress(FileNotFoundError):
                if entry.name.endswith((RECORDS, FEATURES)):
                    files.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    most, oldest = _most_bytes(settings), time.time() - settings.history.seconds
    room = most - min(settings.workers / _SEGMENTS, 0.5) * most  # for the segments to come
    for suffix, share in ((RECORDS, 0.5), (FEATURES, 1)):
        own_room, used = room * share, 0
        for modified, size, path in sorted(files, reverse=True):
            if path.endswith(suffix):
                used += size
                if used > own_room or modified < oldest:
                    with suppress(FileNotFoundError):
                        os.unlink(path)
                else:
                    room -= size


def erase(settings: Settings, without: Callable[[Record], Record | None]) -> int:
    """Put each record through `without`, and return how many it changed or took away.

    A line that cannot be read goes too, since it may hold anything.
    """
    changed, decoder = 0, msgspec.json.Decoder(Record)
    for path in history.segments(settings):
        with suppress(FileNotFoundError), _locked(settings, fcntl.LOCK_EX):
            before, kept, written = path.read_bytes(), [], path.stat().st_mtime_ns
            for line in before.splitlines():
                with suppress(msgspec.DecodeError, UnicodeError):
                    left = without(record := decoder.decode(line))
                    changed += left != record
                    if left:
                        kept.append(left)
                    elif record.size:
                        _blank(path.with_suffix(FEATURES), record)
            if (after := _encoded(kept)) != before:
                with state.replacing(path) as file:
                    file.write(after)
                os.utime(path, ns=(written, written))
    return changed


def _blank(path: Path, record: Record) -> None:
    with suppress(FileNotFoundError):
        written = path.stat().st_mtime_ns
        with state.open_owned(path) as file:
            if key_of(os.pread(file.fileno(), record.size, record.offset)) == record.key:
                os.pwrite(file.fileno(), bytes(record.size), record.offset)
        os.utime(path, ns=(written, written))


def _encoded(records: list[Record]) -> bytes:
    return msgspec.json.Encoder().encode_lines(records)


def _most_bytes(settings: Settings) -> int:
    return settings.history.megabytes * 1_000_000


@contextmanager
def _locked(settings: Settings, mode: int) -> Iterator[None]:
    with state.open_owned(history.folder(settings) / "lock") as file:
        fcntl.flock(file, mode)
        yield
