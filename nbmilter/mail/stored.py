"""A message that was read from storage: its excerpt, and the digest of its whole body."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from nbmilter.mail import wrappers
from nbmilter.mail.excerpt import WHOLE_BYTES, Excerpt, Raw
from nbmilter.mail.identity import BodyDigest

MAX_MESSAGE_BYTES = 64 << 20  # of one that is unwrapped, or read from a user's mailbox
_COVER_CHUNKS = 16  # about 1 MB, since pictures may come before an attached message
_MOST_WRAPPERS = 3  # around one message


class Mail(NamedTuple):
    source: str  # the path, and for a later message of an mbox `path:N`
    raw: Raw
    streamed_digest: bytes | None  # of a body too long for `raw` to be sure of holding
    wrapper: str = ""  # of which kind it is one, if it is
    originals: tuple["Mail", ...] = ()  # those that it wraps
    is_deleted: bool = False  # the program that stored it has marked it so

    @property
    def body_digest(self) -> bytes:
        return self.streamed_digest or BodyDigest(self.raw.data).close()


def gather(chunks: Iterable[bytes], source: str, wrappers_left: int = _MOST_WRAPPERS) -> Mail:
    """One message, from its bytes."""
    if not wrappers_left:
        return as_it_is(chunks, source)
    chunks = filter(None, chunks)
    first = b"".join(islice(chunks, _COVER_CHUNKS))
    if not wrappers.may_wrap(first):
        return _reduced(first, chunks, source)
    whole = bytearray(first)
    while len(whole) <= MAX_MESSAGE_BYTES and (chunk := next(chunks, b"")):
        whole += chunk
    mail = _reduced(bytes(whole), chunks, source)
    data = bytes(whole).replace(b"\r\n", b"\n")
    if len(whole) > MAX_MESSAGE_BYTES or not (wrapped := wrappers.unwrap(data)):
        return mail
    inside = [gather([each], source, wrappers_left - 1) for each in wrapped.messages]
    originals = [original for each in inside for original in each.originals or [each]]
    return mail._replace(wrapper=wrapped.kind, originals=tuple(originals))


def as_it_is(chunks: Iterable[bytes], source: str) -> Mail:
    """`gather`, without the search for messages inside it."""
    chunks = filter(None, chunks)
    return _reduced(next(chunks, b""), chunks, source)


def _reduced(first: bytes, rest: Iterator[bytes], source: str) -> Mail:
    excerpt, second = Excerpt(), next(rest, b"")
    excerpt.feed(first)
    if not second and len(first) <= WHOLE_BYTES:
        return Mail(source, excerpt.close(), None)
    body = BodyDigest(first)
    for chunk in chain([second], rest):
        excerpt.feed(chunk)
        body.feed(chunk)
    return Mail(source, excerpt.close(), body.close())
