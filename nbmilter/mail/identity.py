"""Which message this is, and when it came.

The copies of one message on the wire, in an mbox, in a Maildir and over IMAP have one digest.
Message-ID plays no part: it can be absent, repeated, or added on delivery.
"""

import hashlib
import re

from nbmilter.mail import mime
from nbmilter.mail.excerpt import Raw
from nbmilter.mail.message import Message

_VARIES_BETWEEN_COPIES = b"\r\n>"  # line ends, trailing blank lines and mbox quoting
_END_OF_HEADERS = re.compile(rb"\n\r?\n")


class BodyDigest:
    """Fed a whole message in chunks, it digests what follows the headers."""

    def __init__(self, start: bytes) -> None:
        self._hash = hashlib.sha256()
        self._header_tail: bytes | None = b""
        self.feed(start)

    def feed(self, chunk: bytes) -> None:
        if self._header_tail is not None:
            chunk = self._header_tail + chunk
            if not (end := _END_OF_HEADERS.search(chunk)):
                self._header_tail = chunk[-2:]
                return
            self._header_tail, chunk = None, chunk[end.end() :]
        self._hash.update(chunk.translate(None, _VARIES_BETWEEN_COPIES))

    def close(self) -> bytes:
        return self._hash.digest()


def digest(message: Message, body_digest: bytes) -> bytes:
    return _digest(message.header("from"), message.subject, body_digest)


def former_digest(message: Message, raw: Raw, body_digest: bytes) -> bytes:
    """As release 1.0.0 had it, which left a subject's tag in, and decoded less well."""
    headers = mime.parsers_headers(raw.data) if message.as_sent else message.headers
    return _digest(headers.get("from", [""])[0], headers.get("subject", [""])[0], body_digest)


def _digest(author: str, subject: str, body_digest: bytes) -> bytes:
    # Servers refold headers, and Sendmail adds quotes to names.
    names = ["".join(text.split()).replace('"', "") for text in (author, subject)]
    return hashlib.sha256("\n".join(names).encode() + body_digest).digest()[:16]


def arrival(message: Message) -> int:
    """Seconds since the epoch, by the top Received line or else Date. 0 if neither says."""
    from email.utils import mktime_tz, parsedate_tz  # slow to load, and scanning needs no date

    for date in (message.header("received").rpartition(";")[2], message.header("date")):
        try:
            if parsed := parsedate_tz(date[:100]):
                return min(max(mktime_tz(parsed), 0), 2**40)
        except (ValueError, OverflowError):
            continue
    return 0
