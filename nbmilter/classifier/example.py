"""What is kept of a message in order to learn from it, and the order in which it is taught."""

from typing import NamedTuple

import numpy as np

from nbmilter.classifier import features
from nbmilter.errors import UnreadableError
from nbmilter.mail import identity
from nbmilter.mail.message import Message, parse
from nbmilter.mail.stored import Mail

_SIGNS_OF_MAIL = ("from", "subject", "received", "to", "date", "message-id", "content-type")


class Example(NamedTuple):
    """Examples sort in the order of teaching: oldest first, and then by digest."""

    arrived: int
    digest: bytes
    origin: bytes
    packed: bytes

    @property
    def features(self) -> features.Features:
        return np.frombuffer(self.packed, "<u4")


def of_mail(mail: Mail) -> Example:
    return of_message(parse(mail.raw), mail.body_digest)


def of_message(message: Message, body_digest: bytes) -> Example:
    if message.headers.keys().isdisjoint(_SIGNS_OF_MAIL):
        raise UnreadableError("not mail: it does not start with mail headers")
    message = message.as_the_daemon_saw_it()
    return Example(
        identity.arrival(message),
        identity.digest(message, body_digest),
        identity.origin(message),
        features.extract(message).astype("<u4", copy=False).tobytes(),
    )
