"""What is kept of a message in order to learn from it: hashes, and none of its text."""

import hashlib
from typing import NamedTuple

import msgspec
import numpy as np

from nbmilter.classifier import features
from nbmilter.errors import LeftOutError, UnreadableError
from nbmilter.mail import identity, sender
from nbmilter.mail.message import Message, parse
from nbmilter.mail.stored import Mail

_SIGNS_OF_MAIL = ("from", "subject", "received", "to", "date", "message-id", "content-type")


class Copy(msgspec.Struct, frozen=True, gc=False):
    """One delivery of a message. Copies share a digest, and differ in their `Received` lines."""

    digest: bytes
    arrived: int  # by its own headers, or 0 if they do not say
    sender: bytes  # a hash of the From address, or empty if that is not known
    origin: bytes  # a hash of the mailing list, or else of the sender's domain
    fields: int  # how many fields there were when it was read
    key: bytes  # names its features

    @property
    def rank(self) -> tuple[int, int, bytes]:
        """Of two copies, the lower is taught: the one read more fully, then the first to arrive."""
        return -self.fields, self.arrived, self.key


class Example(NamedTuple):
    copy: Copy
    packed: bytes
    score: float | None = None  # what the daemon gave it, if it saw it
    former_digest: bytes = b""  # under which release 1.0.0 may have learned it, if that differs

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
    return [first if former == first.copy.digest else first._replace(former_digest=former), *others]


def of_message(stored: Message, body_digest: bytes) -> Example:
    if stored.headers.keys().isdisjoint(_SIGNS_OF_MAIL):
        raise UnreadableError("not mail: it does not start with mail headers")
    if (
        "FOLDER INTERNAL DATA" in stored.header("subject")
        and "MAILER-DAEMON" in stored.header("from").upper()
    ):
        raise LeftOutError("the mailbox's own bookkeeping")
    message = stored.as_the_daemon_saw_it()
    packed = features.extract(message).astype("<u4", copy=False).tobytes()
    author = sender.of(message)
    mailing_list = message.header("list-id").rpartition("<")[2].partition(">")[0].strip().lower()
    copy = Copy(
        identity.digest(message, body_digest),
        identity.arrival(stored),
        _hash(str(author)) if author else b"",
        _hash(mailing_list or (author.domain if author else "")),
        len(features.Field),
        hashlib.sha256(packed).digest()[:16],
    )
    return Example(copy, packed, stamp.score if (stamp := stored.stamp) else None)


def _hash(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()[:8]
