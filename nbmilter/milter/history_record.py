"""What the history keeps of one message."""

from functools import lru_cache

from nbmilter.classifier import features
from nbmilter.classifier.example import key_of, packed_of
from nbmilter.config.lists import IP
from nbmilter.config.settings import Settings
from nbmilter.labels import Label, Verdict
from nbmilter.mail import address, other_filters, outgoing, sender, wrappers
from nbmilter.mail.excerpt import Raw
from nbmilter.mail.message import Message, parse
from nbmilter.mail.stored import gather
from nbmilter.milter.session import Outcome
from nbmilter.monitoring.history import Record

_MOST_RECIPIENTS = 1000


def of(outcome: Outcome, settings: Settings) -> tuple[Record, bytes]:
    """The record and the features."""
    envelope, message, decision = outcome.envelope, outcome.message, outcome.decision
    stamp, scored, packed = decision.stamp, decision.scored, b""
    record = Record(outcome.at, stamp.verdict if stamp else "skipped", decision.action)
    record.id, record.client = outcome.queue_id, _text(envelope.client)
    record.login = envelope.login
    record.sender, record.to = envelope.sender, envelope.recipients[:_MOST_RECIPIENTS]
    if not stamp:
        record.reason = decision.reason
    elif stamp.verdict is not Verdict.ERROR:
        record.score, record.rule, record.seal = round(stamp.score, 2), stamp.override, stamp.seal
        record.observed = settings.mode == "observe"
    if message:
        record.other = other_filters.verdict(message) if stamp else None
        # The lesson is the original, as it is when `retrain` finds the report in a mailbox.
        original = _reported_in(outcome.raw) if record.other is Label.SPAM else None
        if scored:
            packed = packed_of(features.extract(original) if original else scored.features)
            record.key, record.shares = key_of(packed), scored.shares
        authors = decision.authors or sender.authors(message)
        record.author = authors[0] if len(authors) == 1 else ""
        record.message_id = outgoing.message_id(message)
        record.mailing_list = sender.mailing_list(original or message)
        record.subject = message.header("subject")[:200] if settings.history.subjects else ""
        if stamp and settings.reports:  # a report or an answer may come about it
            domain, server = address.split(record.author)[1], settings.allow.authserv_id
            record.proof = sender.proof_if_checked(
                message, domain, server, relayed=envelope.is_relayed
            )
            record.is_forward = outgoing.is_a_forward(message)
    return record, packed


def _reported_in(raw: Raw | None) -> Message | None:
    """The original, if another filter has wrapped it in a report."""
    if raw and (mail := gather([raw.data], "")).wrapper == wrappers.REPORT:
        return parse(mail.originals[0].raw).as_the_daemon_saw_it()
    return None


@lru_cache(1024)
def _text(client: IP | None) -> str:
    return str(client or "")
