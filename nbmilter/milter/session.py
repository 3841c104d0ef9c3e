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
from typing import NamedTuple

from nbmilter.config.lists import IP
from nbmilter.config.settings import Settings
from nbmilter.filter import reports
from nbmilter.filter.correspondents import Letter, letter
from nbmilter.filter.decision import SPAM_HEADERS, Decision, Filter
from nbmilter.filter.policy import Envelope
from nbmilter.mail import address, outgoing, stamp
from nbmilter.mail.excerpt import Excerpt, Raw
from nbmilter.mail.message import Message, parse, parse_headers
from nbmilter.milter import history_record
from nbmilter.milter.wire import PROBE
from nbmilter.monitoring.history import ANSWERED, Record

MAX_RECIPIENTS = 50_000
_RECIPIENT_BYTES = 400  # at most, as Python holds one

_VERDICT_HEADERS = {name.lower().encode(): name for name in (stamp.HEADER, *SPAM_HEADERS.values())}
_VERDICT_HEADER = re.compile(rb"\n(%s)[ \t]*(?=\n)" % b"|".join(_VERDICT_HEADERS))


class Outcome(NamedTuple):
    queue_id: str
    decision: Decision
    removals: list[tuple[str, int]]  # each header by its index among its name, highest first
    seconds: float
    letter: Letter | None  # if it was outgoing, and makes correspondents
    entry: tuple[Record, bytes] | None  # for the history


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
        settings, exemption = mail_filter.settings, mail_filter.policy.exemption(envelope)
        message = written = recorded = None
        try:
            raw = self._excerpt.close()
            message = parse_headers(raw) if exemption else parse(raw)
            decision = (
                mail_filter.exempt(exemption)
                if exemption
                else mail_filter.decide(envelope, message)
            )
        except Exception as error:  # noqa: BLE001 - the boundary around one message
            decision = mail_filter.exempt(exemption) if exemption else mail_filter.failed(error)
        try:
            if settings.history.enabled and envelope.sender != PROBE:
                recorded = history_record.of(queue_id, envelope, message, decision, settings)
            if exemption and message:
                written = _read_outgoing(envelope, raw, message, recorded and recorded[0], settings)
        except Exception as error:  # noqa: BLE001 - and around what is noted of it
            decision = decision._replace(failure=error)
        removals = [
            (_VERDICT_HEADERS[name], index)
            for name, count in self._forged.items()
            if _VERDICT_HEADERS[name] in decision.remove
            for index in range(count, 0, -1)
        ]
        self.abort()
        return Outcome(
            queue_id, decision, removals, time.perf_counter() - started, written, recorded
        )

    def held_bytes(self) -> int:
        return self._excerpt.size + len(self._envelope.recipients) * _RECIPIENT_BYTES

    def abort(self) -> None:
        self._envelope = Envelope(self._client, self._is_local)
        self._excerpt = Excerpt()
        self._forged: dict[bytes, int] = {}
        self._in_body = False


def _read_outgoing(
    envelope: Envelope, raw: Raw, message: Message, record: Record | None, settings: Settings
) -> Letter | None:
    """Note in the record what it reports or answers, and return it if it makes correspondents."""
    if label := reports.label_of(envelope, settings):
        if record and envelope.sender:
            record.feedback, record.originals = label, reports.originals(raw)
        return None
    written = letter(envelope, message)
    if record and written and written.recipients and (thread := outgoing.answers(message)):
        record.feedback, record.originals = ANSWERED, [(thread[-1], "")]
    return written if settings.user_senders else None


@lru_cache(4096)
def _address(spelling: bytes) -> str:
    return address.normal(spelling.decode(errors="replace"))[-320:]


@lru_cache(1024)
def _ip(text: str) -> IP | None:
    with suppress(ValueError):
        client = ip_address(text.removeprefix("IPv6:"))
        return (client.ipv4_mapped or client) if isinstance(client, IPv6Address) else client
    return None
