"""What a user reports by sending mail to an address in `reports`."""

import re

from nbmilter.config.settings import Settings
from nbmilter.filter.policy import Envelope
from nbmilter.labels import Label
from nbmilter.mail import mime, outgoing
from nbmilter.mail.excerpt import Raw
from nbmilter.mail.message import Message, parse, parse_headers

_MOST_REPORTED = 100  # in one report
_QUOTED_ID = re.compile(r"message-id: ?(<[^<>\s]{1,250}>)", re.IGNORECASE)
_UNKNOWN = "", ""


def label_of(envelope: Envelope, settings: Settings) -> Label | None:
    """Of outgoing mail. One that is sent to both kinds of address says nothing."""
    reports = {Label.SPAM: settings.reports.spam, Label.HAM: settings.reports.ham}
    labels = [
        label
        for label, own in reports.items()
        if own and any(x in own for x in envelope.recipients)
    ]
    return labels[0] if len(labels) == 1 else None


def originals(raw: Raw) -> list[tuple[str, str]]:
    """The messages that a report is about, each by its Message-ID and its seal.

    They are attached. Or else the report itself was redirected, or is a forward that names one.
    """
    if attached := mime.attachments(raw.data)[0][:_MOST_REPORTED]:
        found = [_names(parse_headers(Raw(content))) for _, content in attached]
        return [*found, _UNKNOWN] if raw.cut else found  # so that `retrain` counts a loss
    report = parse(raw)
    if report.stamp or "resent-from" in report.headers:
        return [_names(report)]
    named = [
        *outgoing.ids_in(report.header("x-forwarded-message-id")[:1000]),
        *_QUOTED_ID.findall(report.text),
        *reversed(outgoing.answers(report)),
    ]
    return [(named[0] if named else "", "")]


def _names(message: Message) -> tuple[str, str]:
    seal = stamp.seal if (stamp := message.stamp) else ""
    return outgoing.message_id(message.as_the_daemon_saw_it()), seal
