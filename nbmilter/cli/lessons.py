import time
from collections import Counter

import click

from nbmilter.cli._options import examples, json_option, with_settings
from nbmilter.cli._terminal import print_json, print_table
from nbmilter.cli._voters import require_known, since_option, user_option
from nbmilter.config.settings import Settings
from nbmilter.labels import Label
from nbmilter.store.votes import AWAITING_RELEASE, VoteState

_COLUMNS = ("date", "user", "label", "reason", "state", "votes")


@examples(
    "nbmilter lessons",
    "nbmilter lessons --user ann@example.org --since 2026-03-01 --label spam",
    "nbmilter lessons --held",
)
@user_option
@since_option
@click.option("--label", type=click.Choice(Label, case_sensitive=False), help="Only this label.")
@click.option("--held", is_flag=True, help="Only votes that wait for `nbmilter release`.")
@json_option
@with_settings
def command(
    settings: Settings, user: str | None, since: int, label: Label | None, held: bool, as_json: bool
) -> None:
    """List the ledger's votes by date, user and label. With --json, a line for each row."""
    from nbmilter.store import database
    from nbmilter.store.ledger import Ledger
    from nbmilter.store.selection import Selection

    chosen = Selection(user, label, AWAITING_RELEASE if held else tuple(VoteState), since=since)
    with database.reading(settings) as connection:
        require_known(user, Ledger(connection))
        tally = Counter(
            (time.strftime("%F", time.localtime(v.at)), v.voter, v.label, v.reason, v.state)
            for _, v in chosen.votes(connection)
        )
    rows = [(*kind, count) for kind, count in sorted(tally.items())]
    if as_json:
        for row in rows:
            print_json(dict(zip(_COLUMNS, row, strict=True)))
    else:
        print_table(_COLUMNS, rows)
