"""Does one piece of work for each of many messages, on every core and in order.

A file or message that fails becomes a `Skipped` in its place, and the rest go on.
"""

import os
import stat
import traceback
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple, TypeVar

from nbmilter.errors import Error, LeftOutError, UnreadableError
from nbmilter.mail.stored import Mail
from nbmilter.mailboxes import reading
from nbmilter.mailboxes.paths import STDIN, files, holds_one_message
from nbmilter.mailboxes.pool import parallel

Result = TypeVar("Result")

_SMALL_FILE = 1 << 20


class Skipped(NamedTuple):
    source: str
    reason: str
    is_a_fault: bool = True  # or else it was left out on purpose


def each_message(
    paths: Iterable[str], work: Callable[[Mail], Result]
) -> Iterator[Result | Skipped]:
    """`work` may raise UnreadableError to skip a message. Nothing is unwrapped."""
    return each_in_files(chain.from_iterable(map(files, paths)), work, unwrap=False)


def each_in_files(
    names: Iterable[str], work: Callable[[Mail], Result], *, unwrap: bool = True
) -> Iterator[Result | Skipped]:
    def run(job: str | Mail | Skipped) -> list[Result | Skipped]:
        mails = _read(job, unwrap) if isinstance(job, str) else [job]
        return [mail if isinstance(mail, Skipped) else attempt(work, mail) for mail in mails]

    return chain.from_iterable(parallel(run, _jobs(names, unwrap)))


def attempt(work: Callable[[Mail], Result], mail: Mail) -> Result | Skipped:
    try:
        return work(mail)
    except UnreadableError as reason:
        return Skipped(mail.source, str(reason), not isinstance(reason, LeftOutError))
    except Error:
        raise
    except Exception as error:  # noqa: BLE001 - the boundary around one message in a batch
        traceback.print_exc()
        return Skipped(mail.source, f"internal error ({type(error).__name__})")


def _jobs(names: Iterable[str], unwrap: bool) -> Iterator[str | Mail | Skipped]:
    """A file of one or a few messages is one job. Others are read here, a job to each message."""
    for file in names:
        yield from [file] if holds_one_message(file) or _is_small(file) else _read(file, unwrap)


def _is_small(file: str) -> bool:
    if file == STDIN or file.endswith((".gz", ".bz2", ".xz", ".zst")):
        return False
    try:
        status = os.stat(file)
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size < _SMALL_FILE


def _read(file: str, unwrap: bool) -> Iterator[Mail | Skipped]:
    try:
        yield from reading.read(file, unwrap=unwrap)
    except UnreadableError as reason:
        yield Skipped(file, str(reason))
