"""A message from a mailbox, read far enough to know which it is and what filters said of it."""

import re
from typing import NamedTuple, Self

from nbmilter.labels import Verdict
from nbmilter.mail import identity
from nbmilter.mail.message import SUBJECT_TAG, Message, parse
from nbmilter.mail.stored import Mail

_SAYS_SPAM = re.compile(r"\s*(yes|true|spam|add header|rewrite subject|reject)\b", re.IGNORECASE)
_VERDICT_HEADERS = (
    "x-spam-flag", "x-spam", "x-spam-status", "x-bogosity", "x-dspam-result", "x-rspamd-action",
    "x-crm114-status", "x-spambayes-classification", "x-assp-spam",
)  # fmt: skip


_TIME_BYTES = 6


def digest_in(delivery: bytes) -> bytes:
    return delivery[:-_TIME_BYTES]


class Opened(NamedTuple):
    source: str
    message: Message
    body_digest: bytes
    digest: bytes
    delivered: int
    verdict: Verdict | None
    score: float | None

    @classmethod
    def of(cls, mail: Mail) -> Self:
        message = parse(mail.raw)
        digest = identity.digest(message.as_the_daemon_saw_it(), mail.body_digest)
        verdict, score = (stamp.verdict, stamp.score) if (stamp := message.stamp) else (None, None)
        delivered = identity.arrival(message)
        return cls(mail.source, message, mail.body_digest, digest, delivered, verdict, score)

    @property
    def delivery(self) -> bytes:
        """Spam often comes twice, and the second in the inbox is no rescue of the first."""
        return self.digest + self.delivered.to_bytes(_TIME_BYTES)

    @property
    def is_flagged(self) -> bool:
        """By any filter, ours or another."""
        header = self.message.header
        return (
            self.verdict is Verdict.SPAM
            or any(_SAYS_SPAM.match(header(name)) for name in _VERDICT_HEADERS)
            or bool(SUBJECT_TAG.match(header("subject")))
        )
