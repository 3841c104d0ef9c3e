"""What an outgoing message tells of its writer's correspondents."""

import time
from typing import NamedTuple

from nbmilter.filter.policy import Envelope
from nbmilter.mail import outgoing, sender
from nbmilter.mail.message import Message


class Letter(NamedTuple):
    """The writer is the `login`. Without one, a trusted network vouches for the `sender`."""

    login: str
    sender: str
    recipients: list[str]
    message_id: str
    at: float


def letter(envelope: Envelope, message: Message) -> Letter | None:
    """Nothing unless a person wrote it. A forwarder or a bulk mailer changes the envelope."""
    if not envelope.sender or not outgoing.is_personal(message):
        return None
    if not envelope.login and envelope.sender != str(sender.of(message)):
        return None
    recipients = [] if outgoing.is_a_forward(message) else envelope.recipients
    login, message_id = envelope.login.lower(), outgoing.message_id(message)
    return Letter(
        login, envelope.sender, recipients[: outgoing.MOST_RECIPIENTS], message_id, time.time()
    )
