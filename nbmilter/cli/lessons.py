import time
from collections import Counter

import click

from nbmilter.cli._options import examples, json_option, with_settings
from nbmilter.cli._terminal import print_json, print_table
from nbmilter.cli._voters import chosen, since_option, user_option
from nbmilter.config.settings import Settings
from nbmilter.labels import Label

_COLUMNS = ("date", "user", "label", "reason", "state", "votes")


@examples(
    "nbmilter lessons",
    "nbmilter lessons --user ann@example.org --since 2026-03-01 --label spam",
    "nbmilter lessons --held",
)
@user_option
@since_option
@click.option("--label", type=click.Choice(Label, case_sensitive=False), help="Only this label.")
@click.option("--held", is_flag=True, help="Only votes that the harm check holds.")
@json_option
@with_settings
def command(
    settings: Settings, user: str | None, since: int, label: Label | None, held: bool, as_json: bool
) -> None:
    """Count the ledger's votes by date, user, label and reason, and say whether they teach.

    With --json, it prints a line for each row.
    """
    from nbmilter.learning.policy import Status, select
    from nbmilter.store import database
    from nbmilter.store.ledger import Ledger

    with database.reading(settings) as connection:
        ledger = Ledger(connection)
        votes = ledger.votes()
        wanted = chosen(votes, user, since)
        statuses = select(votes, settings.retrain.keep.at_most, ledger.features).statuses
    tally = Counter(
        (time.strftime("%F", time.localtime(v.at)), v.voter, v.label, v.reason, statuses[v])
        for v in wanted
        if label in (None, v.label) and (statuses[v] is Status.HELD or not held)
    )
    rows = [(*kind, count) for kind, count in sorted(tally.items())]
    if as_json:
        for row in rows:
            print_json(dict(zip(_COLUMNS, row, strict=True)))
    else:
        print_table(_COLUMNS, rows)
