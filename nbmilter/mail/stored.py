"""A message that was read from storage: its excerpt, and the digest of its whole body."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from nbmilter.mail.excerpt import PART_BYTES, Excerpt, Raw
from nbmilter.mail.identity import BodyDigest


class Mail(NamedTuple):
    source: str  # the path, and for a later message of an mbox `path:N`
    raw: Raw
    streamed_digest: bytes | None  # of a body too long for `raw` to be sure of holding

    @property
    def body_digest(self) -> bytes:
        return self.streamed_digest or BodyDigest(self.raw.data).close()


def gather(chunks: Iterable[bytes], source: str) -> Mail:
    """One message, from its bytes."""
    excerpt, chunks = Excerpt(), filter(None, chunks)
    first, second = next(chunks, b""), next(chunks, b"")
    excerpt.feed(first)
    if not second and len(first) <= PART_BYTES:
        return Mail(source, excerpt.close(), None)
    body = BodyDigest(first)
    for chunk in chain([second], chunks):
        excerpt.feed(chunk)
        body.feed(chunk)
    return Mail(source, excerpt.close(), body.close())
