"""Reads the paths given to `learn`, without deleted mail and, for ham, without Junk and Trash.

Mail programs keep deleted copies, so the spam that a user moved to Junk is still in their inbox.
And an export of all good mail holds its Junk and Trash too.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple, TypeVar

from nbmilter.classifier import example
from nbmilter.errors import LeftOutError, UnreadableError
from nbmilter.labels import Label
from nbmilter.mail import wrappers
from nbmilter.mail.message import parse
from nbmilter.mail.stored import Mail
from nbmilter.mailboxes import batch, paths
from nbmilter.mailboxes.batch import Skipped
from nbmilter.mailboxes.folders import holds_junk_or_trash

Result = TypeVar("Result")

_NAMED = 20
_DELETED_FILE = re.compile(r"/[,#]\d+$|[:;!]2,[A-Z]*T[A-Za-z]*$")  # in MH, and in a Maildir
# Such a name may hold a subject or a host, and any word in that.
_MESSAGE_NAME = re.compile(r"\d{9}|.*\.(emlx?|txt)$", re.IGNORECASE)
_MAILBOX_SUFFIXES = re.compile(r"(\.(mbox|mbx|sbd|gz|bz2|xz|zst))+$", re.IGNORECASE)


class Found(NamedTuple):
    mail: Mail
    example: example.Example
    wrapper: str  # of which kind it came in one, if it did


class Tally:
    """Counts what was skipped and what was unwrapped, by the reason."""

    def __init__(self, complain: Callable[[Skipped], None]) -> None:
        """`complain` is told of the first faulty files."""
        self.skipped: Counter[str] = Counter()
        self.unwrapped: Counter[str] = Counter()
        self._complain, self._faults = complain, 0

    def skip(self, skipped: Skipped) -> None:
        self.skipped[skipped.reason] += 1
        self._faults += skipped.is_a_fault
        if skipped.is_a_fault and self._faults <= _NAMED:
            self._complain(skipped)


def each_example(
    given: Collection[str], label: Label | None, keep: Callable[[Found], Result], tally: Tally
) -> Iterator[Result]:
    """What `keep` makes of each. With no label, nothing is left out."""

    def is_wanted(entry: os.DirEntry[str]) -> bool:
        name = _MAILBOX_SUFFIXES.sub("", entry.name)
        if not holds_junk_or_trash(name, is_exact=bool(_MESSAGE_NAME.match(name))):
            return True
        tally.skipped.update("in a Junk or Trash folder" for _ in paths.files(entry.path))
        return False

    def work(mail: Mail) -> list[tuple[Result, str]]:
        is_chosen = mail.source in given or mail.source.lower().endswith(".eml")
        if label is Label.HAM and mail.wrapper == wrappers.FORWARD and not is_chosen:
            raise LeftOutError("a forward in a mailbox, which may be asking about a spam")
        return [(keep(found), found.wrapper) for found in found_in(mail, label)]

    files = (
        x for path in given for x in paths.files(path, is_wanted if label is Label.HAM else None)
    )
    for results in batch.each_in_files(files, work):
        if isinstance(results, Skipped):
            tally.skip(results)
            continue
        for result, wrapper in results:
            if wrapper:
                tally.unwrapped[wrapper] += 1
            yield result


def found_in(mail: Mail, label: Label | None = None) -> list[Found]:
    if label and (mail.is_deleted or _DELETED_FILE.search(mail.source)):
        raise LeftOutError("marked as deleted")
    if b"\0" in mail.raw.data[:100].partition(b"\n")[0]:  # it may be some program's mailbox
        raise UnreadableError("not mail: it is a binary file")
    message = parse(mail.raw)
    names = message.header("x-gmail-labels")[:2000] if label is Label.HAM else ""
    if names and any(holds_junk_or_trash(name, is_exact=True) for name in names.split(",")):
        raise LeftOutError("labelled Spam or Trash")
    pairs = zip(mail.originals or [mail], example.unwrapped(mail, message), strict=True)
    return [Found(original, own, mail.wrapper) for original, own in pairs]
