from collections import Counter

import click

from nbmilter.cli._options import MAIL_PATH, examples, json_option, with_settings
from nbmilter.cli._terminal import print_counts
from nbmilter.cli._voters import chosen, since_option, user_option
from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.labels import ADMINISTRATOR


@examples(
    "nbmilter forget message.eml",
    "nbmilter forget --user ann@example.org --since 2026-03-01",
    "nbmilter forget --user ann@example.org --held",
    "nbmilter forget --user ann@example.org --erase",
)
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=MAIL_PATH)
@user_option
@since_option
@click.option("--held", is_flag=True, help="Only the user's held votes.")
@click.option("--erase", is_flag=True, help="Remove every trace of the user, for good.")
@json_option
@with_settings
def command(
    settings: Settings,
    paths: list[str],
    user: str | None,
    since: int,
    held: bool,
    erase: bool,
    as_json: bool,
) -> None:
    """Take lessons back. `retrain` does not cast the same votes again.

    A PATH is as for `learn`. Every vote on its messages is withdrawn, whoever cast it.
    A recipient who had not voted on a message can still teach it.
    With --user, that user's votes are withdrawn, even if the mail is gone.
    `nbmilter rollback` undoes it, but nothing undoes --erase.
    """
    from nbmilter.cli._reading import MailReader
    from nbmilter.learning import policy
    from nbmilter.learning.recording import recording
    from nbmilter.store.votes import Act

    if bool(paths) == (user is not None) or (paths and (since or held)):
        raise click.UsageError("Give either PATH..., or --user USER with any of its options.")
    if erase:
        if not user or since or held:
            raise click.UsageError("--erase goes with --user USER alone.")
        _erase(settings, user, as_json)
        return
    reader = MailReader()
    names = {x: found.copy.digest for found in reader.examples(paths) for x in found.former_digests}
    digests = set(names.values())
    with recording(settings, "forget") as recorder:
        recorder.rename(names)
        before = policy.decided(policy.standing(recorder.votes))
        votes = [vote for vote in chosen(recorder.votes, user, since) if not vote.is_withdrawn]
        if paths:
            votes = [vote for vote in votes if vote.copy.digest in digests]
        elif held:
            votes = list(set(votes).intersection(recorder.select().having(policy.Status.HELD)))
        recorder.act(Act.WITHDRAW, votes)
        after = policy.decided(policy.standing(recorder.votes))
    forgotten = len(before.keys() - after.keys())
    if paths:
        counts = {"forgotten": forgotten, "not known": len(digests) - forgotten}
    else:
        moved = sum(after.get(digest) is label.other for digest, label in before.items())
        counts = {"votes withdrawn": len(votes), "forgotten": forgotten, "moved": moved}
    print_counts(counts, reader.skipped, reader.unwrapped, as_json)


def _erase(settings: Settings, user: str, as_json: bool) -> None:
    from nbmilter.learning.erasing import erase

    if user == ADMINISTRATOR:
        raise Error("the administrator's lessons name nobody; `forget --user` withdraws them")
    erased = erase(settings, user)
    if not any(erased):
        raise Error(
            f"nothing is known of {user}; `nbmilter lessons` names the users who have voted"
        )
    names = "votes erased", "mailboxes", "lists of senders", "records of the history"
    print_counts(dict(zip(names, erased, strict=True)), Counter(), Counter(), as_json)
