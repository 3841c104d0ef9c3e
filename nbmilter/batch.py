"""Does one piece of work for each of many messages, on every core and in order.

A file or message that fails becomes a `Skipped` in its place, and the rest go on.
"""

import os
import signal
import stat
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from nbmilter import sources
from nbmilter.config.settings import cores
from nbmilter.errors import Error
from nbmilter.sources import Mail, UnreadableError

Job = TypeVar("Job")
Result = TypeVar("Result")

_JOBS_PER_TRIP = 128
_SMALL_FILE = 1 << 20

_inherited_work: Callable[[Any], Any]


class Skipped(NamedTuple):
    source: str
    reason: str


def each_message(
    paths: Iterable[str], work: Callable[[Mail], Result]
) -> Iterator[Result | Skipped]:
    """`work` may raise UnreadableError to skip a message."""

    def run(job: str | Mail | Skipped) -> list[Result | Skipped]:
        mails = _read(job) if isinstance(job, str) else [job]
        return [mail if isinstance(mail, Skipped) else attempt(work, mail) for mail in mails]

    return chain.from_iterable(parallel(run, _jobs(paths)))


def attempt(work: Callable[[Mail], Result], mail: Mail) -> Result | Skipped:
    try:
        return work(mail)
    except UnreadableError as reason:
        return Skipped(mail.source, str(reason))
    except Error:
        raise
    except Exception as error:  # noqa: BLE001 - the boundary around one message in a batch
        traceback.print_exc()
        return Skipped(mail.source, f"internal error ({type(error).__name__})")


def parallel(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """`map`, in forked processes if there are enough jobs. Only jobs and results are pickled."""
    jobs = iter(jobs)
    trips = iter(lambda: list(islice(jobs, _JOBS_PER_TRIP)), [])
    first = list(islice(trips, 3))
    if len(first) < 3 or cores() == 1:
        yield from map(work, chain(*first, jobs))
        return

    from concurrent.futures import Future, ProcessPoolExecutor
    from multiprocessing import get_context

    workers = min(cores(), 8)
    with ProcessPoolExecutor(workers, get_context("fork"), _adopt, (work,)) as pool:
        pending: deque[Future[list[Result]]] = deque()
        for trip in chain(first, trips):
            pending.append(pool.submit(_run_trip, trip))
            if len(pending) > 3 * workers:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()


def _adopt(work: Callable[[Any], Any]) -> None:
    from multiprocessing import parent_process
    from threading import Thread

    def die_with_parent() -> None:
        """An orphan would hold the locks of a killed trainer for ever."""
        if parent := parent_process():
            parent.join()
            os._exit(1)

    global _inherited_work
    _inherited_work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=die_with_parent, daemon=True).start()


def _run_trip(jobs: list[Any]) -> list[Any]:
    return list(map(_inherited_work, jobs))


def _jobs(paths: Iterable[str]) -> Iterator[str | Mail | Skipped]:
    """A file of one or a few messages is one job. Others are read here, a job to each message."""
    for path in paths:
        try:
            for file in sources.files(path):
                yield from (
                    [file] if sources.holds_one_message(file) or _is_small(file) else _read(file)
                )
        except OSError as error:
            yield Skipped(error.filename or path, error.strerror or str(error))


def _is_small(file: str) -> bool:
    if file == sources.STDIN or file.endswith((".gz", ".bz2", ".xz", ".zst")):
        return False
    try:
        status = os.stat(file)
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size < _SMALL_FILE


def _read(file: str) -> Iterator[Mail | Skipped]:
    try:
        yield from sources.read(file)
    except UnreadableError as reason:
        yield Skipped(file, str(reason))
