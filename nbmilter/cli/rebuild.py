from nbmilter.cli._options import examples, with_settings
from nbmilter.cli._terminal import lessons_text
from nbmilter.config.settings import Settings


@examples("nbmilter rebuild")
@with_settings
def command(settings: Settings) -> None:
    """Make the model again from the ledger, and publish it."""
    from nbmilter.learning.recording import rebuild

    print(f"Rebuilt from {lessons_text(rebuild(settings).lessons)}")
