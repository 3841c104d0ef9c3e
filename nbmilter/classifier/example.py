"""What is kept of a message in order to learn from it: hashes, and no subject or body."""

import hashlib
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from xxhash import xxh3_128_digest

from nbmilter.classifier import features
from nbmilter.classifier.features import FIELD_SHIFT, Field
from nbmilter.errors import LeftOutError, UnreadableError
from nbmilter.mail import address, identity, outgoing, sender
from nbmilter.mail.message import Message, parse
from nbmilter.mail.printable import plain
from nbmilter.mail.stored import Mail

_SIGNS_OF_MAIL = ("from", "subject", "received", "to", "date", "message-id", "content-type")
# The fields that all copies of a message share.
_LASTING = (Field.SUBJECT, Field.HEADERS), (Field.STRUCTURE, Field.HEADER_ORDER)
_LASTING_EDGES = np.array(_LASTING, np.uint32).ravel() << FIELD_SHIFT


class Copy(msgspec.Struct, frozen=True, gc=False):
    """One delivery of a message. Copies share a digest, and differ in their `Received` lines."""

    digest: bytes
    arrived: int  # by its own headers, or 0 if they do not say
    sender: bytes  # a hash of the From address, or empty if that is not known
    origin: bytes  # a hash of the mailing list, or else of the sender's domain
    fields: int  # how many fields there were when it was read
    key: bytes  # names its features
    caption: str = ""  # its From address and Message-ID, for people to know it by

    @property
    def rank(self) -> tuple[int, int, bytes]:
        """Of two copies, the lower is taught: the one read more fully, then the first to arrive."""
        return -self.fields, self.arrived, self.key


class Example(NamedTuple):
    copy: Copy
    packed: bytes
    score: float | None = None  # what the daemon gave it, if it saw it
    former_digests: tuple[bytes, ...] = ()  # under which the ledger may know it

    @property
    def features(self) -> features.Features:
        return unpacked(self.packed)


def unpacked(packed: bytes) -> features.Features:
    return np.frombuffer(packed, "<u4")


def of_mail(mail: Mail) -> Example:
    return of_message(parse(mail.raw), mail.body_digest)


def unwrapped(mail: Mail, message: Message) -> list[Example]:
    """Those of the originals if it is a wrapper, and else its own. `message` is `mail`, parsed."""
    body_digest = mail.body_digest
    first, *others = list(map(of_mail, mail.originals)) or [of_message(message, body_digest)]
    former = identity.former_digest(message, mail.raw, body_digest)
    if former != first.copy.digest:
        first = first._replace(former_digests=(former, *first.former_digests))
    return [first, *others]


def of_message(stored: Message, body_digest: bytes) -> Example:
    if stored.headers.keys().isdisjoint(_SIGNS_OF_MAIL):
        raise UnreadableError("not mail: it does not start with mail headers")
    if (
        "FOLDER INTERNAL DATA" in stored.header("subject")
        and "MAILER-DAEMON" in stored.header("from").upper()
    ):
        raise LeftOutError("the mailbox's own bookkeeping")
    message = stored.as_the_daemon_saw_it()
    packed = packed_of(features.extract(message))
    found = of_features(
        packed,
        identity.arrival(stored),
        str(sender.of(message) or ""),
        sender.mailing_list(message),
        outgoing.message_id(message),
    )
    copy = replace(found.copy, digest=identity.digest(message, body_digest))
    score = stamp.score if (stamp := stored.stamp) else None
    return Example(copy, packed, score, (found.copy.digest,))


def of_features(
    packed: bytes, arrived: int, author: str, mailing_list: str, message_id: str
) -> Example:
    """With a provisional digest, which serves until the message itself is read.

    The daemon cannot spare the time to digest each body, so its history has only the features.
    """
    first, second, third, fourth = (unpacked(packed).searchsorted(_LASTING_EDGES) * 4).tolist()
    copy = Copy(
        xxh3_128_digest(packed[first:second] + packed[third:fourth]),
        arrived,
        _hash(author) if author else b"",
        _hash(mailing_list or address.split(author)[1]),
        len(Field),
        key_of(packed),
        plain(f"{author[:100]} {message_id[:150]}".strip()),
    )
    return Example(copy, packed)


def packed_of(found: features.Features) -> bytes:
    return found.astype("<u4", copy=False).tobytes()


def key_of(packed: bytes) -> bytes:
    return xxh3_128_digest(packed)


def _hash(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()[:8]
