"""Reduces a stream of any size to a message small enough to parse.

The result has no CR. Ordinary mail passes whole, apart from the bulk of large attachments, and
gives the same result however the stream was cut into chunks.
"""

import re

from msgspec import Struct

PART_BYTES = 256 * 1024  # of the header section, and of any one part
TOTAL_BYTES = 512 * 1024  # after which the rest of the message counts as one last part
WHOLE_BYTES = 64 * 1024  # a message of this size is kept as it is
_END_BYTES = PART_BYTES // 4  # how much of what is kept comes from the end
_LEAST_CHARGE = 256  # per part, which bounds their number too

_BOUNDARY = b"\n--"
_ATTACHMENT = re.compile(
    rb"(?!(?:\n.+)*?\n.*\.eml\b)"  # a report is known by the headers of the message in it
    rb"(?=(?:\n.+)*?\ncontent-type:\s*(?:application|audio|image|video)/)(?:\n.+)+\n\n",
    re.IGNORECASE,
)
# Atomic groups, here and elsewhere: before Python 3.11.5, a possessive group can match wrongly.
_HOLLOW_PART = re.compile(
    rb"\n--.*+(?>(?:\n(?i:content-.*|mime-.*|[ \t]+boundary.*|)(?=\n))*)(?=\n--)"
)


class Raw(Struct, frozen=True, gc=False):
    data: bytes
    cut: bool = False  # whether text was left out


class Excerpt:
    def __init__(self) -> None:
        self._unsorted = bytearray()
        self._part = bytearray()
        self._kept: list[bytes] = []
        self._room = TOTAL_BYTES
        self._cut = False

    @property
    def size(self) -> int:
        """About how many bytes it holds."""
        return len(self._unsorted) + len(self._part) + TOTAL_BYTES - self._room

    def feed(self, chunk: bytes) -> None:
        self._unsorted += chunk.replace(b"\r", b"")
        if len(self._unsorted) > WHOLE_BYTES or (self._kept and len(self._unsorted) > 2000):
            # Hold back the last line, which may be half of a boundary.
            whole = self._unsorted.rfind(b"\n", -1000)
            self._sort(bytes(self._unsorted[:whole]))
            del self._unsorted[:whole]

    def close(self) -> Raw:
        if not (self._kept or self._part):
            return Raw(bytes(self._unsorted))
        self._sort(bytes(self._unsorted))
        self._keep_part()
        return Raw(b"".join(self._kept), self._cut)

    def _sort(self, lines: bytes) -> None:
        """Share the lines out among parts."""
        if not self._kept:
            self._part += lines
            if (end := self._part.find(b"\n\n")) < 0:
                return self._shrink_part()
            lines = bytes(self._part[end:])
            del self._part[end:]
            self._keep_part()
        start = search_from = 0
        while self._room > 0 and (end := lines.find(_BOUNDARY, search_from)) >= 0:
            self._part += lines[start:end]
            self._keep_part()
            start, search_from = end, end + 1
        if self._room <= 0:
            lines, start, self._cut = _HOLLOW_PART.sub(b"", lines[start:]), 0, True
        self._part += lines[start:]
        return self._shrink_part()

    def _shrink_part(self) -> None:
        if self._room > 0 and (attachment := _ATTACHMENT.match(self._part, 0, 2000)):
            del self._part[attachment.end() :]
        # More than _keep_part will want is left at both ends.
        del self._part[PART_BYTES:-PART_BYTES]

    def _keep_part(self) -> None:
        self._shrink_part()
        part = bytes(self._part)
        self._part.clear()
        if len(part) > PART_BYTES:
            start, end = part[: PART_BYTES - _END_BYTES], part[-_END_BYTES:]
            # Whole lines, so that base64 stays in step. One endless line is cut anywhere.
            part = start[: start.rfind(b"\n", -1000)] + end[max(end.find(b"\n", 0, 1000), 0) :]
            self._cut = True
        self._kept.append(part)
        self._room -= max(len(part), _LEAST_CHARGE)
