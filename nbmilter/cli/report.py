import os
import socket
from pathlib import Path

import click
import msgspec

from nbmilter.cli._options import examples, json_option, with_settings
from nbmilter.cli._terminal import print_json
from nbmilter.cli._voters import seconds
from nbmilter.config.settings import Settings
from nbmilter.labels import Label


@examples(
    "nbmilter report",
    'nbmilter report --since "$(date -I -d "7 days ago")" --html report.html',
)
@click.option("--since", metavar="DATE", callback=seconds, help="An ISO date or time.")
@click.option(
    "--html",
    "page",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write one HTML page here.",
)
@json_option
@with_settings
def command(settings: Settings, since: int, page: Path | None, as_json: bool) -> None:
    """Sum up this host's history: traffic, errors, rejection, and any other filter beside it."""
    from nbmilter.learning.policy import said_of_copies
    from nbmilter.monitoring import report_page
    from nbmilter.monitoring.report import compile_report
    from nbmilter.store import database
    from nbmilter.store.ledger import Ledger

    with database.reading(settings) as connection:
        ledger = Ledger(connection)
        truth = dict.fromkeys(ledger.overlooked(), Label.HAM) | said_of_copies(ledger.votes())
    report, host = compile_report(settings, since, truth), socket.gethostname()
    if page:
        # It names senders, so a new file is for its owner alone.
        with open(
            page, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)
        ) as file:
            file.write(report_page.as_html(report, host))
    if as_json:
        print_json(msgspec.to_builtins(report))
    elif not page:
        print(report_page.as_text(report, host))
