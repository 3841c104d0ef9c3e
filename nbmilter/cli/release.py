from collections import Counter

import click

from nbmilter.cli._options import examples, json_option, with_settings
from nbmilter.cli._terminal import print_counts
from nbmilter.cli._voters import require_known, since_option, user_option
from nbmilter.config.settings import Settings


@examples("nbmilter release --user ann@example.org", "nbmilter release --all --since 2026-03-01")
@user_option
@click.option("--all", "everyone", is_flag=True, help="Every user's.")
@since_option
@json_option
@with_settings
def command(
    settings: Settings, user: str | None, everyone: bool, since: int, as_json: bool
) -> None:
    """Learn the votes that `retrain` has held.

    No cap or trial applies to them again. To discard them instead, use `forget --held`.
    """
    from nbmilter.learning.training import training
    from nbmilter.store.selection import Selection

    if everyone == (user is not None):
        raise click.UsageError("Give --user USER or --all.")
    with training(settings, "release") as trainer:
        require_known(user, trainer.ledger)
        released = trainer.release(Selection(user, since=since))
    print_counts({"released": released}, Counter(), as_json)
