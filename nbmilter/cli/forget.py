from collections import Counter

import click

from nbmilter.cli._options import MAIL_PATH, examples, json_option, with_settings
from nbmilter.cli._terminal import print_counts
from nbmilter.config.settings import Settings


@examples("nbmilter forget message.eml", "nbmilter forget wrong-folder.mbox")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=MAIL_PATH)
@json_option
@with_settings
def command(settings: Settings, paths: list[str], as_json: bool) -> None:
    """Take lessons back, exactly.

    A PATH is as for `learn`. Every vote on its messages is withdrawn, whoever cast it.
    """
    from nbmilter.cli._reading import specimens
    from nbmilter.trainer import Outcome, training

    skipped: Counter[str] = Counter()
    digests = [specimen.digest for specimen in specimens(paths, skipped)]
    with training(settings, "forget") as trainer:
        outcomes = trainer.forget(digests)
    shown = (Outcome.FORGOTTEN, Outcome.UNKNOWN)
    print_counts({outcome: outcomes[outcome] for outcome in shown}, skipped, as_json)
