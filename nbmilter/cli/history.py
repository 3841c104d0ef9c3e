import time
from collections.abc import Iterable
from heapq import nlargest
from typing import TYPE_CHECKING, Any

import click

from nbmilter.cli._options import examples, json_option, with_settings
from nbmilter.cli._terminal import complain, print_json, print_table
from nbmilter.cli._voters import seconds
from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.labels import Verdict
from nbmilter.mail.printable import cell_text

if TYPE_CHECKING:
    from nbmilter.monitoring.history import Record

_MOST_ROWS = 1000  # of the table
_MOST_RECIPIENTS = 3  # in one of its rows
_ADDRESS = "An address with any extension, a domain, or .DOMAIN for its subdomains."


@examples(
    "nbmilter history --from pat@client.example --since 2026-03-01T14:00",
    "nbmilter history --id 4F2A81C0D3",
    "nbmilter history --to ann@example.org --verdict spam --json",
)
@click.option("--id", "name", metavar="ID", help="A queue id or a Message-ID. It shows why.")
@click.option("--from", "sender", metavar="ADDRESS", help=f"In From or the envelope. {_ADDRESS}")
@click.option("--to", "recipient", metavar="ADDRESS", help="A recipient, likewise.")
@click.option("--since", metavar="DATE", callback=seconds, help="An ISO date or time.")
@click.option("--until", metavar="DATE", callback=seconds, help="Before this one.")
@click.option("--verdict", type=click.Choice([*map(str, Verdict), "skipped"], case_sensitive=False))
@json_option
@with_settings
def command(
    settings: Settings,
    name: str | None,
    sender: str | None,
    recipient: str | None,
    since: int,
    until: int,
    verdict: str | None,
    as_json: bool,
) -> None:
    """Say what happened to the messages that this host's daemon has seen.

    The table has the latest 1,000 that match. With --json it prints a line for each that does.
    """
    from nbmilter.monitoring import history

    if not history.segments(settings) and not settings.history.enabled:
        raise Error("history.enabled is off, so nothing is recorded")
    by_sender = history.AddressQuery(sender, "+") if sender else None
    by_recipient = (
        history.AddressQuery(recipient, settings.recipient_delimiter) if recipient else None
    )
    needles = query.needles if (query := by_sender or by_recipient) else []
    records = (
        record
        for record in (
            history.with_id(settings, name, since, until)
            if name is not None
            else history.read(settings, history.Record, since, until, needles)
        )
        if verdict in (None, record.verdict)
        if not by_sender or by_sender.matches(record.author, record.sender)
        if not by_recipient or by_recipient.matches(*record.to)
    )
    if as_json:
        for record in records:
            print_json(_facts(record))
    elif not (latest := nlargest(_MOST_ROWS, records, key=lambda record: record.at)[::-1]):
        complain("no message in this host's history matches")
    elif name:
        for record in latest:
            _print_why(record)
    else:
        _print_rows(latest, with_subjects=any(record.subject for record in latest))


def _facts(record: "Record") -> dict[str, Any]:
    from nbmilter.classifier.explanation import named_shares

    return {
        "id": record.id,
        "at": time.strftime("%FT%TZ", time.gmtime(record.at)),
        "from": record.author or record.sender,
        "to": record.to,
        "score": record.score,
        "verdict": record.verdict,
        "action": record.action,
        "rule": record.rule or record.reason or "model",
        "message_id": record.message_id,
        "subject": record.subject,
        "client": record.client,
        "login": record.login,
        "envelope_sender": record.sender,
        "other_filter": record.other,
        "fields": named_shares(record.shares, record.score, record.rule),
    }


def _local(record: "Record") -> str:
    return time.strftime("%F %T", time.localtime(record.at))


def _print_rows(records: Iterable["Record"], *, with_subjects: bool) -> None:
    headings = ["time", "id", "verdict", "score", "action", "rule", "from", "to", "subject"]
    rows = []
    for x in records:
        to = ", ".join(x.to[:_MOST_RECIPIENTS]) + (", ..." if x.to[_MOST_RECIPIENTS:] else "")
        decided = x.verdict, x.score, x.action, x.rule or x.reason
        rows.append([_local(x), x.id, *decided, (x.author or x.sender)[:60], to[:100], x.subject])
    columns = len(headings) if with_subjects else -1
    print_table(headings[:columns], [row[:columns] for row in rows])


def _print_why(record: "Record") -> None:
    facts = _facts(record)
    shares = facts.pop("fields")
    facts |= {"at": _local(record), "to": ", ".join(record.to)}
    for name, fact in facts.items():
        if text := cell_text(fact):
            label = "decided by" if name == "rule" else name.replace("_", " ")
            print(f"{label + ':':17}{text}")
    if shares:
        print()
        print_table(("Field", "Share"), shares.items())
    print()
