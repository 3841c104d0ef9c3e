from collections import Counter

import click

from nbmilter.cli._options import MAIL_PATH, examples, json_option, with_settings
from nbmilter.cli._terminal import print_counts
from nbmilter.cli._voters import require_known, since_option, user_option
from nbmilter.config.settings import Settings
from nbmilter.store.votes import AWAITING_RELEASE, VoteState


@examples(
    "nbmilter forget message.eml",
    "nbmilter forget --user ann@example.org --since 2026-03-01",
    "nbmilter forget --user ann@example.org --held",
)
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=MAIL_PATH)
@user_option
@since_option
@click.option("--held", is_flag=True, help="Only the user's held votes.")
@json_option
@with_settings
def command(
    settings: Settings, paths: list[str], user: str | None, since: int, held: bool, as_json: bool
) -> None:
    """Take lessons back, exactly. `retrain` does not cast the same votes again.

    A PATH is as for `learn`. Every vote on its messages is withdrawn, whoever cast it.
    A recipient who had not voted on a message can still teach it.
    With --user, that user's votes are withdrawn, even if the mail is gone.
    """
    if user is not None and not paths:
        _forget_user(settings, user, since, held, as_json)
    elif paths and user is None and not since and not held:
        _forget_mail(settings, paths, as_json)
    else:
        raise click.UsageError("Give either PATH..., or --user USER with any of its options.")


def _forget_mail(settings: Settings, paths: list[str], as_json: bool) -> None:
    from nbmilter.cli._reading import examples
    from nbmilter.learning.trainer import Outcome
    from nbmilter.learning.training import training

    skipped: Counter[str] = Counter()
    digests = [example.digest for example in examples(paths, skipped)]
    with training(settings, "forget") as trainer:
        outcomes = trainer.forget(digests)
    shown = (Outcome.FORGOTTEN, Outcome.UNKNOWN)
    print_counts({outcome: outcomes[outcome] for outcome in shown}, skipped, as_json)


def _forget_user(settings: Settings, user: str, since: int, held: bool, as_json: bool) -> None:
    from nbmilter.learning.trainer import Outcome
    from nbmilter.learning.training import training
    from nbmilter.store.selection import Selection

    states = AWAITING_RELEASE if held else tuple(VoteState)
    with training(settings, "forget") as trainer:
        require_known(user, trainer.ledger)
        withdrawn, outcomes = trainer.withdraw(Selection(user, states=states, since=since))
    shown = {str(outcome): outcomes[outcome] for outcome in (Outcome.FORGOTTEN, Outcome.MOVED)}
    print_counts({"votes withdrawn": withdrawn, **shown}, Counter(), as_json)
