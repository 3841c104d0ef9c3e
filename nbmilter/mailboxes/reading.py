"""From paths to messages: files, mboxes, Maildirs, folders and standard input.

Everything is streamed, so memory does not depend on the size of a file or of a message.
"""

import re
from collections.abc import Iterator
from io import BufferedReader, FileIO
from itertools import chain

from nbmilter.errors import UnreadableError
from nbmilter.mail import wrappers
from nbmilter.mail.stored import MAX_MESSAGE_BYTES, Mail, as_it_is, gather
from nbmilter.mailboxes import mbox
from nbmilter.mailboxes.paths import STDIN, holds_one_message
from nbmilter.mailboxes.unpacking import FROM_THE_ADMINISTRATOR, chunks_of

# Lines above the headers, such as the one that Outlook puts over a message's source.
_TITLE = re.compile(
    rb"(?:(?![!-9;-~]+:|From )[^\0\n]{0,200}\n){1,5}"
    rb"(?=From \S.*\n[!-9;-~]+:|(?i:received|return-path|from|delivered-to|x-[\w-]+|date):"
    rb".*\n(?:[ \t]|[!-9;-~]+:))"
)
_ANOTHER_MESSAGE = re.compile(
    rb"\n(\r?\n|\f\r?\n?|From \S.*\n)(?:Return-[Pp]ath|Received|Delivered-To): "
)
_EMLX = re.compile(rb"(\d{1,9}) *\r?\n(?=[!-9;-~]+:|From )")  # Apple Mail's: a length, then flags
_EMLX_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,19})")
_EMLX_DELETED = 0x2


def read(path: str, *, split: bool = True, unwrap: bool = True) -> Iterator[Mail]:
    """The messages in one file."""
    try:
        with BufferedReader(FileIO(0, closefd=False) if path == STDIN else FileIO(path)) as file:
            chunks = chunks_of(file, FROM_THE_ADMINISTRATOR)
            split = split and not holds_one_message(path)
            yield from messages_in(chunks, path, split=split, unwrap=unwrap)
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from None


def messages_in(
    chunks: Iterator[bytes], source: str, *, split: bool = False, unwrap: bool = True
) -> Iterator[Mail]:
    """The message in a file, or with `split` each message if the file is an mbox."""
    one = gather if unwrap else as_it_is
    first = next(chunks, b"").removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")
    if not first:
        raise UnreadableError("empty")
    if b"\r" in first[:1000] and b"\n" not in first:  # the line ends of old Macs
        first, chunks = first.replace(b"\r", b"\n"), (c.replace(b"\r", b"\n") for c in chunks)
    if emlx := _EMLX.match(first):
        yield _from_emlx(chain([first[emlx.end() :]], chunks), int(emlx[1]), source)
        return
    if title := _TITLE.match(first):
        first = first[title.end() :]
    if not first.startswith(b"From ") or first.startswith(b"From :"):
        if split and unwrap and _runs_on(first):
            raise UnreadableError("several messages, and no mbox; if it is one, name it *.eml")
        yield one(chain([first], chunks), source)
    elif not split:
        yield one(chain([mbox.without_separator(first)], chunks), source)
    else:
        for number, pieces in enumerate(mbox.messages(chain([first], chunks)), 1):
            mail = one(pieces, source if number == 1 else f"{source}:{number}")
            yield mail._replace(is_deleted=True) if mbox.is_deleted(mail.raw.data) else mail


def _runs_on(start: bytes) -> bool:
    """One more header section after a blank line may be a bounce or a forward. Two hardly are."""
    separators = _ANOTHER_MESSAGE.findall(start)
    is_clear = len(separators) > 1 or any(each.strip(b"\r\n") for each in separators)
    return is_clear and not wrappers.may_wrap(start)


def _from_emlx(chunks: Iterator[bytes], length: int, source: str) -> Mail:
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > MAX_MESSAGE_BYTES:
            raise UnreadableError(f"an .emlx file of over {MAX_MESSAGE_BYTES >> 20} MB")
    flags = _EMLX_FLAGS.search(content, length)
    mail = next(messages_in(iter([bytes(content[:length])]), source))
    return mail._replace(is_deleted=bool(flags and int(flags[1]) & _EMLX_DELETED))
