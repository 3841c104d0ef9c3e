"""`map` on every core, in order, with only a few jobs in flight."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

from nbmilter.config.settings import cores
from nbmilter.mailboxes.chunking import batched

Job = TypeVar("Job")
Result = TypeVar("Result")

_JOBS_PER_TRIP = 128

_inherited_work: Callable[[Any], Any]


def parallel(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """`map`, in forked processes if there are enough jobs. Only jobs and results are pickled."""
    trips = batched(jobs, _JOBS_PER_TRIP)
    first = list(islice(trips, 3))
    if len(first) < 3 or cores() == 1:
        yield from map(work, chain.from_iterable(chain(first, trips)))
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
