"""One connection from the mail server: events go in, and a decision on each message comes out.

No I/O happens here. A connection carries any number of messages, and any of them can be aborted.
Whatever a message holds, it gets a decision, and a failure never refuses it.
"""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv6Address, ip_address

from msgspec import Struct

from nbmilter.config.lists import IP
from nbmilter.filter.decision import SPAM_HEADERS, Decision, Filter
from nbmilter.filter.policy import Envelope
from nbmilter.mail import address, stamp
from nbmilter.mail.excerpt import Excerpt, Raw
from nbmilter.mail.message import Message, parse, parse_headers

MAX_RECIPIENTS = 50_000
_RECIPIENT_BYTES = 400  # at most, as Python holds one

_VERDICT_HEADERS = {name.lower().encode(): name for name in (stamp.HEADER, *SPAM_HEADERS.values())}
_VERDICT_HEADER = re.compile(rb"\n(%s)[ \t]*(?=\n)" % b"|".join(_VERDICT_HEADERS))


class Outcome(Struct, frozen=True):
    queue_id: str
    decision: Decision
    removals: list[tuple[str, int]]  # each header by its index among its name, highest first
    at: float
    seconds: float  # that the decision took
    envelope: Envelope
    raw: Raw | None  # this and the next are none if the message could not be read
    message: Message | None


class Session:
    _in_body: bool

    def __init__(self, mail_filter: Callable[[], Filter]) -> None:
        """`mail_filter` gives the one in force, which can change between any two events."""
        self._filter = mail_filter
        self._client: IP | None = None
        self._is_local = False
        self.abort()

    def connect(self, client: str, port: int, *, is_unix: bool = False) -> None:
        self._client = _ip(client)
        # This is how Postfix presents its sendmail command.
        self._is_local = is_unix or (not port and bool(self._client and self._client.is_loopback))
        self._envelope = Envelope(self._client, self._is_local)

    def mail(self, sender: bytes, login: str) -> None:
        self.abort()
        self._envelope.sender = _address(sender[:1000])
        self._envelope.login = login

    def recipient(self, recipient: bytes) -> None:
        if len(self._envelope.recipients) < MAX_RECIPIENTS:
            self._envelope.recipients.append(_address(recipient[:1000]))

    def headers(self, names: list[bytes], values: list[bytes]) -> None:
        """The next one or more headers."""
        # Counted here and not in the excerpt, so that no limit saves a forged one.
        for name in _VERDICT_HEADER.findall(b"\n%s\n" % b"\n".join(names).lower()):
            self._forged[name] = self._forged.get(name, 0) + 1
        self._excerpt.feed(b"\n".join(map(b": ".join, zip(names, values, strict=True))) + b"\n")

    def body(self, chunk: bytes) -> None:
        if not self._in_body:
            self._in_body = True
            self._excerpt.feed(b"\n")
        self._excerpt.feed(chunk)

    def end(self, queue_id: str) -> Outcome:
        started, mail_filter, envelope = time.perf_counter(), self._filter(), self._envelope
        exemption = mail_filter.policy.exemption(envelope)
        raw = message = None
        try:
            raw = self._excerpt.close()
            if exemption:
                message, decision = parse_headers(raw), mail_filter.exempt(exemption)
            else:
                decision = mail_filter.decide(envelope, message := parse(raw))
        except Exception as error:  # noqa: BLE001 - the boundary around one message
            decision = mail_filter.exempt(exemption) if exemption else mail_filter.failed(error)
        removals = [
            (_VERDICT_HEADERS[name], index)
            for name, count in self._forged.items()
            if _VERDICT_HEADERS[name] in decision.remove
            for index in range(count, 0, -1)
        ]
        self.abort()
        seconds = time.perf_counter() - started
        return Outcome(queue_id, decision, removals, time.time(), seconds, envelope, raw, message)

    def held_bytes(self) -> int:
        return self._excerpt.size + len(self._envelope.recipients) * _RECIPIENT_BYTES

    def abort(self) -> None:
        self._envelope = Envelope(self._client, self._is_local)
        self._excerpt = Excerpt()
        self._forged: dict[bytes, int] = {}
        self._in_body = False


@lru_cache(4096)
def _address(spelling: bytes) -> str:
    return address.normal(spelling.decode(errors="replace"))[-320:]


@lru_cache(1024)
def _ip(text: str) -> IP | None:
    with suppress(ValueError):
        client = ip_address(text.removeprefix("IPv6:"))
        return (client.ipv4_mapped or client) if isinstance(client, IPv6Address) else client
    return None
