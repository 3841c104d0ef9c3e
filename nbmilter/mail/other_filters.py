"""What another spam filter has said of a message."""

import re

from nbmilter.labels import Label
from nbmilter.mail.message import SUBJECT_TAG, Message

_SAYS_SPAM = re.compile(r"\s*(yes|true|spam|add header|rewrite subject|reject)\b", re.IGNORECASE)
_VERDICT_HEADERS = frozenset((
    "x-spam-flag", "x-spam", "x-spam-status", "x-bogosity", "x-dspam-result", "x-rspamd-action",
    "x-crm114-status", "x-spambayes-classification", "x-assp-spam",
))  # fmt: skip


def verdict(message: Message) -> Label | None:
    """In delivered mail, it may be our own."""
    names = _VERDICT_HEADERS.intersection(message.headers)
    for name in names:
        if _SAYS_SPAM.match(message.header(name)):
            return Label.SPAM
    if SUBJECT_TAG.match(message.header("subject")):
        return Label.SPAM
    return Label.HAM if names else None
