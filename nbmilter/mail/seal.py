"""The `seal` in X-NBMilter, which proves what address a message was sent to, and when.

Only the daemon sees the envelope, and a user can write any header in their own mailbox. The seal
is a keyed digest, so it names nobody: a reader has to guess the address from the other headers.
"""

import hashlib
import hmac
import re

from nbmilter.mail import address, outgoing
from nbmilter.mail.message import Message

_MOST_GUESSES = 50
_FOR = re.compile(r"\bfor\s+<?([^\s<>;]{1,320})")


def make(key: bytes, recipient: str, now: int) -> str:
    digest = hashlib.blake2b(f"{now} {recipient}".encode(), key=key, digest_size=10)
    return f"{now}.{digest.hexdigest()}"


def recipient(key: bytes, message: Message) -> tuple[str, int] | None:
    """The one address that it was sent to, and the time, if its seal bears that out."""
    seal = stamp.seal if (stamp := message.stamp) else ""
    if not (seconds := seal.partition(".")[0]).isdigit():
        return None
    for guess in _guesses(message)[:_MOST_GUESSES]:
        if hmac.compare_digest(make(key, guess, int(seconds)), seal):
            return guess, int(seconds)
    return None


def _guesses(message: Message) -> list[str]:
    headers = message.headers
    spellings = [
        *headers.get("x-original-to", ())[:5],
        *_FOR.findall(" ".join(headers.get("received", ())[:10])[:10_000]),
        *headers.get("delivered-to", ())[:5],
    ]
    return list(filter(None, map(address.normal, spellings))) + outgoing.addressees(message)
