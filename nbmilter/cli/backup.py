from pathlib import Path

import click

from nbmilter.cli._options import examples, with_settings
from nbmilter.cli._terminal import lessons_text
from nbmilter.config.settings import Settings


@examples("nbmilter backup /var/backups/nbmilter.sqlite")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@with_settings
def command(settings: Settings, file: Path) -> None:
    """Copy the ledger to one private file.

    It is safe while the daemon and trainers run. Guard the file as you would mail.
    """
    from nbmilter.learning.senders import Senders
    from nbmilter.store import backup

    print(f"Saved {lessons_text(backup.save(settings, file, Senders))}")
