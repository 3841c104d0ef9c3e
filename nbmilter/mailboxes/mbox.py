"""Finds the messages in a stream of mbox, wherever its chunks end."""

import re
from collections.abc import Iterator
from itertools import chain, groupby
from operator import itemgetter

from nbmilter.mail.mime import head_of
from nbmilter.mailboxes.unpacking import CHUNK

# A sentence may start with "From" too, but not go on with a time or an address and then a header.
_SEPARATOR = re.compile(
    rb"\nFrom (?:\S*|\S* .{0,99}\d:\d\d.{0,99}|.{0,99}@\S{1,99}(?<![:.,\r])) *\r?\n"
    rb"(?:>From .{0,250}\n)?(?=[!-9;-~]{1,99}:)"
)
_FIRST_SEPARATOR = re.compile(rb".*\n?(?:>From .*\n)?")
_LONGEST_SEPARATOR = 1000
# An mbox keeps a deleted message until it is compacted. The bit is in the last hex digit of
# Thunderbird's first status, the third of its second, and the fourth of Evolution's flags.
_DELETED = re.compile(
    rb"\nX-(?:Status: *[A-Z]*D|Mozilla-Status: *[\da-fA-F]{3}[89a-fA-F]"
    rb"|Mozilla-Status2: *[\da-fA-F]{2}[2367abefABEF]|Evolution: *\w+-\w{3}[2367abefABEF]\b)"
)


def messages(chunks: Iterator[bytes]) -> Iterator[Iterator[bytes]]:
    """The chunks of each message."""
    chunks = chain([without_separator(next(chunks))], chunks)
    for _, pieces in groupby(_numbered(chunks), itemgetter(0)):
        yield (piece.replace(b"\n>From ", b"\nFrom ") for _, piece in pieces)


def without_separator(start: bytes) -> bytes:
    return _FIRST_SEPARATOR.sub(b"", start, count=1)


def is_deleted(message: bytes) -> bool:
    return bool(_DELETED.search(b"\n" + head_of(message)))


def _numbered(chunks: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    """The pieces of an mbox, each with the number of the message that it belongs to."""
    number, rest = 1, b""
    for chunk in chunks:
        *finished, rest = _SEPARATOR.split(rest + chunk)
        for piece in finished:
            yield number, piece
            number += 1
        if len(rest) > CHUNK:  # hold back what may be the start of a separator
            end = rest.rfind(b"\n", -2 * _LONGEST_SEPARATOR, -_LONGEST_SEPARATOR)
            end = end if end > 0 else -_LONGEST_SEPARATOR
            yield number, rest[:end]
            rest = rest[end:]
    yield number, rest
