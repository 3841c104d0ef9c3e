"""Finds the original in a filter's report, or in a message that forwards it as an attachment.

A bounce or a digest is no wrapper, and neither is mail with much to say beside its attachment.
"""

import re
from typing import NamedTuple

from nbmilter.mail import markup, mime
from nbmilter.mail.excerpt import Raw
from nbmilter.mail.message import Message, legible, parse_headers

REPORT, FORWARD = "a spam filter's report", "forwarded as an attachment"

_MOST_COVER_CHARS = 400  # a sentence and a signature
_PART_OF_A_COVER = re.compile(r"text/|image/|application/[\w-]+-signature")
_BOUNCER = re.compile(r"mailer-daemon|postmaster@|mail delivery", re.IGNORECASE)


class Wrapped(NamedTuple):
    kind: str
    messages: list[bytes]


def may_wrap(start: bytes) -> bool:
    """From the first bytes of a message, and quickly."""
    lowered = start.lower()
    return any(sign in lowered for sign in (b"message/", b"x-spam-type", b".eml"))


def unwrap(data: bytes) -> Wrapped | None:
    attached, cover = mime.attachments(data, closed=("multipart/report", "multipart/digest"))
    if reported := [content for kind, content in attached if "x-spam-type=original" in kind]:
        return Wrapped(REPORT, reported[:1])
    if not attached or _is_a_bounce(parse_headers(Raw(data))) or _says_much(cover):
        return None
    return Wrapped(FORWARD, [content for _, content in attached])


def _is_a_bounce(message: Message) -> bool:
    return (
        message.header("return-path").strip() == "<>"
        or "x-failed-recipients" in message.headers
        or message.header("auto-submitted").lower().startswith("auto-replied")
        or bool(_BOUNCER.search(message.header("from")[:500]))
    )


def _says_much(cover: list[mime.Part]) -> bool:
    """A picture may be the logo in a signature."""
    if not all(_PART_OF_A_COVER.match(part.kind) for part in cover):
        return True
    texts = [(part.kind, part.text[:100_000]) for part in cover if part.shown]
    shown = [markup.render(text).text if kind == "text/html" else text for kind, text in texts]
    return len(legible(" ".join(shown))) > _MOST_COVER_CHARS
