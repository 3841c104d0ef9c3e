import click

from nbmilter.cli._options import examples, with_settings
from nbmilter.cli._terminal import lessons_text
from nbmilter.config.settings import Settings


@examples("nbmilter rebuild")
@click.option(
    "--repair", is_flag=True, help="Drop what is damaged in the ledger, and keep the rest."
)
@with_settings
def command(settings: Settings, repair: bool) -> None:
    """Make the model again from the ledger, and publish it."""
    from nbmilter.learning.recording import recording

    with recording(settings, "rebuild", afresh=True) as recorder:
        if repair:
            print(f"Dropped {recorder.ledger.repair()} damaged votes")
    print(f"Rebuilt from {lessons_text(recorder.run.lessons)}")
