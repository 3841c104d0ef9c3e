"""What the history keeps of one message."""

import re
import time
from functools import lru_cache

from nbmilter.classifier.example import key_of, packed_of
from nbmilter.config.lists import IP
from nbmilter.config.settings import Settings
from nbmilter.filter.decision import Decision
from nbmilter.filter.policy import Envelope
from nbmilter.labels import Label, Verdict
from nbmilter.mail import mime, other_filters, outgoing, sender
from nbmilter.mail.excerpt import Raw
from nbmilter.mail.message import Message, parse, parse_headers
from nbmilter.monitoring.history import Record

_MOST_RECIPIENTS = 1000
_MOST_REPORTED = 100  # in one report
_QUOTED_ID = re.compile(r"message-id: ?(<[^<>\s]{1,250}>)", re.IGNORECASE)


def of(
    queue_id: str,
    envelope: Envelope,
    message: Message | None,
    decision: Decision,
    settings: Settings,
) -> tuple[Record, bytes]:
    """The record and the features. There is no `message` if it could not be read."""
    stamp, reading, packed = decision.stamp, decision.reading, b""
    record = Record(time.time(), stamp.verdict if stamp else "skipped", decision.action)
    record.id, record.client, record.login = queue_id, _text(envelope.client), envelope.login
    record.sender, record.to = envelope.sender, envelope.recipients[:_MOST_RECIPIENTS]
    if not stamp:
        record.reason = decision.reason
    elif stamp.verdict is not Verdict.ERROR:
        record.score, record.rule, record.seal = round(stamp.score, 2), stamp.override, stamp.seal
        record.observed = settings.mode == "observe"
    if reading:
        packed = packed_of(reading.features)
        record.key, record.shares = key_of(packed), reading.shares
    if message:
        authors = decision.authors or sender.authors(message)
        record.author = authors[0] if len(authors) == 1 else ""
        record.message_id = outgoing.message_id(message)
        record.mailing_list = sender.mailing_list(message) if "list-id" in message.headers else ""
        record.other = other_filters.verdict(message) if stamp else None
        record.subject = message.header("subject")[:200] if settings.history.subjects else ""
    return record, packed


def reported_as(envelope: Envelope, settings: Settings) -> Label | None:
    """Of outgoing mail. One that is sent to both kinds of address says nothing."""
    reports = {Label.SPAM: settings.reports.spam, Label.HAM: settings.reports.ham}
    labels = [
        label
        for label, own in reports.items()
        if own and any(x in own for x in envelope.recipients)
    ]
    return labels[0] if len(labels) == 1 else None


def reported(raw: Raw) -> list[tuple[str, str]]:
    """The messages that a report is about, each by its Message-ID and its seal.

    They are attached. Or else the report itself was redirected, or is a forward that names one.
    """
    if attached := mime.attachments(raw.data)[0][:_MOST_REPORTED]:
        return [_names(parse_headers(Raw(content.replace(b"\r", b"")))) for _, content in attached]
    report = parse(raw)
    if report.stamp or "resent-from" in report.headers:
        return [_names(report)]
    named = [
        *outgoing.ids_in(report.header("x-forwarded-message-id")[:1000]),
        *_QUOTED_ID.findall(report.text),
        *reversed(outgoing.answers(report)),
    ]
    return [(named[0] if named else "", "")]


@lru_cache(1024)
def _text(client: IP | None) -> str:
    return str(client or "")


def _names(message: Message) -> tuple[str, str]:
    seal = stamp.seal if (stamp := message.stamp) else ""
    return outgoing.message_id(message.as_the_daemon_saw_it()), seal
