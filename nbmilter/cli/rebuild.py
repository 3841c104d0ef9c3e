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
    from nbmilter.learning.senders import Senders
    from nbmilter.store import damage

    with recording(settings, "rebuild", afresh=True) as recorder:
        done = damage.repair(recorder.ledger, Senders) if repair else None
    if done:
        print(f"Dropped {done.votes} damaged votes")
        if done.records:
            print(f"Dropped {done.records} damaged records of users' senders or mailboxes")
        if done.were_votes_altered:
            print(
                "Damage may remain: votes were altered, and those that still look valid count as "
                "they now read. If you have a backup, `nbmilter restore --replace` it."
            )
    print(f"Rebuilt from {lessons_text(recorder.run.lessons)}")
