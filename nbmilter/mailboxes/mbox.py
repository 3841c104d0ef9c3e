"""Finds the messages in a stream of mbox, wherever its chunks end."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from nbmilter.mailboxes.unpacking import CHUNK

# A sentence may start with "From" too, but not go on with a time and then a header.
_SEPARATOR = re.compile(rb"\nFrom \S*(?: .{0,99}\d:\d\d.{0,99})? *\r?\n(?=[!-9;-~]{1,99}:)")
_LONGEST_SEPARATOR = 1000


def messages(chunks: Iterator[bytes]) -> Iterator[Iterator[bytes]]:
    """The chunks of each message. The first `From ` line must be gone already."""
    for _, pieces in groupby(_numbered(chunks), itemgetter(0)):
        yield (piece.replace(b"\n>From ", b"\nFrom ") for _, piece in pieces)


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
