"""What the history keeps of one message."""

from functools import lru_cache

from nbmilter.classifier.example import key_of, packed_of
from nbmilter.config.lists import IP
from nbmilter.config.settings import Settings
from nbmilter.labels import Verdict
from nbmilter.mail import address, other_filters, outgoing, sender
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
    if scored:
        packed = packed_of(scored.features)
        record.key, record.shares = key_of(packed), scored.shares
    if message:
        authors = decision.authors or sender.authors(message)
        record.author = authors[0] if len(authors) == 1 else ""
        record.message_id = outgoing.message_id(message)
        record.mailing_list = sender.mailing_list(message) if "list-id" in message.headers else ""
        record.other = other_filters.verdict(message) if stamp else None
        record.subject = message.header("subject")[:200] if settings.history.subjects else ""
        if stamp and settings.reports:  # a report or an answer may come about it
            domain, server = address.split(record.author)[1], settings.allow.authserv_id
            record.proof = sender.proof_if_checked(
                message, domain, server, relayed=envelope.is_relayed
            )
            record.is_forward = outgoing.is_a_forward(message)
    return record, packed


@lru_cache(1024)
def _text(client: IP | None) -> str:
    return str(client or "")
