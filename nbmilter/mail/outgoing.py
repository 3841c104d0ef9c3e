"""What a message that a user sent says about whom they expect mail from."""

import re

from nbmilter.mail import address
from nbmilter.mail.message import Message

MOST_RECIPIENTS = 2000

_MOST_LIST_CHARS = 100_000
_MOST_REFERENCES = 6
_MESSAGE_ID = re.compile(r"<[^<>\s]{1,250}>")
# Written by auto-responders, by lists, and on delivery, which a forwarded message has behind it.
_IMPERSONAL_HEADERS = frozenset((
    "x-autoreply", "x-autorespond", "x-autoresponder", "x-failed-recipients", "list-id",
    "delivered-to", "x-nbmilter", "resent-from", "resent-to",
    "x-forwarded-to", "x-sieve-redirected-from", "x-ms-exchange-inbox-rules-loop",
    "x-ms-exchange-forwardingloop",
))  # fmt: skip
_IMPERSONAL_VALUES = {
    "auto-submitted": re.compile(r"(?!no\b).", re.IGNORECASE),
    "precedence": re.compile(r"bulk|junk|list|auto.reply", re.IGNORECASE),
    "content-type": re.compile(r"multipart/report", re.IGNORECASE),
    "return-path": re.compile(r"<\s*>"),
}
_FORWARD_PREFIX = re.compile(
    r"(\[[^\]:]{1,40}\] ?){0,3}\[?(fwd?|wg|tr|rv|enc|doorst|i|vb|vl|pd|转发|轉寄|転送|전달) ?:",
    re.IGNORECASE,
)


def is_personal(message: Message) -> bool:
    """False for an automatic reply, a bounce, and mail that a rule has passed on."""
    return _IMPERSONAL_HEADERS.isdisjoint(message.headers) and not any(
        pattern.match(message.header(name).strip()) for name, pattern in _IMPERSONAL_VALUES.items()
    )


def is_a_forward(message: Message) -> bool:
    """One that a person made, which may get a reply but says little of its recipients."""
    has_prefix = _FORWARD_PREFIX.match(message.header("subject").strip())
    return bool(has_prefix) or "x-forwarded-message-id" in message.headers


def addressees(message: Message) -> list[str]:
    lines = ",".join(line for name in ("to", "cc", "bcc") for line in message.undecoded(name))
    return address.in_header(lines, _MOST_LIST_CHARS)[:MOST_RECIPIENTS]


def message_id(message: Message) -> str:
    found = _MESSAGE_ID.search(message.header("message-id")[:1000])
    return found[0] if found else ""


def ids_in(text: str) -> list[str]:
    return _MESSAGE_ID.findall(text)


def answers(message: Message) -> list[str]:
    """The ids of the latest messages in the thread that this one continues."""
    thread = message.header("references")[-3000:] + message.header("in-reply-to")[:1000]
    return _MESSAGE_ID.findall(thread)[-_MOST_REFERENCES:]
