from pathlib import Path

import click

from nbmilter.cli._options import examples, with_settings
from nbmilter.cli._terminal import lessons_text
from nbmilter.config.settings import Settings


@examples(
    "nbmilter restore /var/backups/nbmilter.sqlite",
    "nbmilter restore --replace --config postgresql.yaml nbmilter.sqlite",
)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Discard the lessons that the ledger holds.")
@with_settings
def command(settings: Settings, file: Path, replace: bool) -> None:
    """Load a backup, and publish its model.

    A running daemon picks the model up. The backup may come from either kind of database.
    """
    from nbmilter.learning.recording import rebuild
    from nbmilter.learning.senders import Senders
    from nbmilter.store import backup

    backup.restore(settings, file, Senders, replace=replace)
    print(f"Restored {lessons_text(rebuild(settings, 'restore').lessons)}")
