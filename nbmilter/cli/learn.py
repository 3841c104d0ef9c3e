import time
from collections import Counter
from contextlib import closing

import click

from nbmilter.cli import FAILED
from nbmilter.cli._options import MAIL_PATH, examples, json_option, with_settings
from nbmilter.cli._terminal import print_counts, progress
from nbmilter.config.settings import Settings
from nbmilter.labels import ADMINISTRATOR, Label
from nbmilter.store import state
from nbmilter.store.votes import Vote


@examples(
    "nbmilter learn --ham ~/Maildir --spam ~/Maildir/.Junk",
    "nbmilter learn --ham 2025.mbox.gz --ham 2026.mbox --spam junk/",
    "nbmilter learn --spam - < message.eml",
)
@click.option("--ham", multiple=True, type=MAIL_PATH, help="Good mail. May repeat.")
@click.option("--spam", multiple=True, type=MAIL_PATH, help="Spam. May repeat.")
@json_option
@with_settings
def command(settings: Settings, ham: list[str], spam: list[str], as_json: bool) -> None:
    """Teach the model ham and spam.

    A PATH is a message, an mbox (also compressed), a Maildir, a folder of messages, or - for
    standard input. Learning a message again changes nothing, and the other label moves it.
    """
    from nbmilter.cli._reading import examples
    from nbmilter.learning.pile import Pile
    from nbmilter.learning.trainer import Outcome
    from nbmilter.learning.training import training

    if not ham and not spam:
        raise click.UsageError("Give --ham PATH, --spam PATH or both.")
    state.prepare(settings.state)
    skipped: Counter[str] = Counter()
    given: dict[Label, set[bytes]] = {label: set() for label in Label}
    with closing(Pile[Vote](settings.state)) as pile:
        for label, paths in ((Label.HAM, ham), (Label.SPAM, spam)):
            vote = Vote(ADMINISTRATOR, label, "learn", int(time.time()))
            for example in examples(paths, skipped):
                pile.add(example, vote)
                given[label].add(example.digest)
        if both := given[Label.HAM] & given[Label.SPAM]:
            skipped["given as both ham and spam"] = len(both)
        ballots = (ballot for ballot in pile if ballot[0].digest not in both)
        with training(settings, "learn") as trainer:
            outcomes = trainer.cast(progress(ballots, "Teaching", len(pile)))
    shown = (Outcome.LEARNED, Outcome.KNOWN, Outcome.MOVED)
    print_counts({outcome: outcomes[outcome] for outcome in shown}, skipped, as_json)
    if skipped and not outcomes.total():
        raise SystemExit(FAILED)
