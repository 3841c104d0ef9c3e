import time
from collections import Counter

import click

from nbmilter.cli._options import examples, json_option, with_settings
from nbmilter.cli._terminal import print_rows
from nbmilter.cli._voters import chosen, since_option, user_option
from nbmilter.config.settings import Settings
from nbmilter.labels import Label

_COLUMNS = ("date", "user", "label", "reason", "state", "votes")
_EACH = ("date", "user", "label", "reason", "state", "arrived", "from", "message_id", "why")


@examples(
    "nbmilter lessons",
    "nbmilter lessons --user ann@example.org --since 2026-03-01 --label spam",
    "nbmilter lessons --held",
    "nbmilter lessons --user ann@example.org --each",
)
@user_option
@since_option
@click.option("--label", type=click.Choice(Label, case_sensitive=False), help="Only this label.")
@click.option("--held", is_flag=True, help="Only votes that the harm check holds.")
@click.option("--each", is_flag=True, help="List single votes, and what each means.")
@json_option
@with_settings
def command(
    settings: Settings,
    user: str | None,
    since: int,
    label: Label | None,
    held: bool,
    each: bool,
    as_json: bool,
) -> None:
    """Count the ledger's votes by date, user, label and reason, and say whether they teach.

    With --json, it prints a line for each row.
    """
    from nbmilter.learning.policy import MEANINGS, Status, select
    from nbmilter.store import database
    from nbmilter.store.ledger import Ledger

    with database.reading(settings) as connection:
        ledger = Ledger(connection)
        votes = ledger.votes()
        wanted = chosen(votes, user, since)
        statuses = select(votes, settings.retrain.keep.at_most, ledger.features).statuses
    wanted = [
        v for v in wanted if label in (None, v.label) and (statuses[v] is Status.HELD or not held)
    ]
    kinds = [(_local("%F", v.at), v.voter, v.label, v.reason, statuses[v]) for v in wanted]
    rows: list[tuple[object, ...]]
    if each:
        rows = [
            (
                *kind,
                _local("%F %R", vote.copy.arrived),
                *_names(vote.copy.caption),
                MEANINGS[statuses[vote]],
            )
            for kind, vote in zip(kinds, wanted, strict=True)
        ]
    else:
        rows = [(*kind, count) for kind, count in sorted(Counter(kinds).items())]
    print_rows(_EACH if each else _COLUMNS, rows, as_json)


def _local(form: str, seconds: int) -> str:
    return time.strftime(form, time.localtime(seconds)) if seconds else ""


def _names(caption: str) -> tuple[str, str]:
    author, bracket, rest = caption.rpartition("<")
    return (author.strip(), bracket + rest) if bracket else (caption, "")
