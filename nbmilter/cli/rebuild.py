from nbmilter.cli._options import examples, with_settings
from nbmilter.config.settings import Settings


@examples("nbmilter rebuild")
@with_settings
def command(settings: Settings) -> None:
    """Make the model again from the ledger, and publish it."""
    from nbmilter.trainer import training

    with training(settings, "rebuild", rebuild=True) as trainer:
        lessons = trainer.counts.lessons
    print("Rebuilt from", " and ".join(f"{held} {label}" for label, held in lessons.items()))
