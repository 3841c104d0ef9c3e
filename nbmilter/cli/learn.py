import time
from contextlib import closing

import click

from nbmilter.cli import FAILED
from nbmilter.cli._options import MAIL_PATH, examples, json_option, with_settings
from nbmilter.cli._terminal import complain, print_counts
from nbmilter.config.settings import Settings
from nbmilter.labels import ADMINISTRATOR, Label
from nbmilter.store import state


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
    from nbmilter.cli._reading import Reading
    from nbmilter.learning import policy
    from nbmilter.learning.pending import PendingVotes
    from nbmilter.learning.recording import recording
    from nbmilter.store.votes import Reason, Vote

    if not ham and not spam:
        raise click.UsageError("Give --ham PATH, --spam PATH or both.")
    state.prepare(settings.state)
    reading = Reading()
    given: dict[Label, list[bytes]] = {label: [] for label in Label}
    now = int(time.time())
    with closing(PendingVotes(settings.state)) as pending:
        for label, paths in ((Label.HAM, ham), (Label.SPAM, spam)):
            for found in reading.examples(paths, label):
                vote = Vote(ADMINISTRATOR, label, Reason.LEARN, found.copy, found.score, now)
                pending.add(vote, found)
                given[label].append(found.copy.digest)
        both = set(given[Label.HAM]) & set(given[Label.SPAM])
        for digest in both:
            pending.discard(ADMINISTRATOR, digest)
            reading.skipped["given as both ham and spam"] += 1
        with recording(settings, "learn") as recorder:
            recorder.rename(pending.renamed)
            before = policy.decided(policy.standing(recorder.votes))
            cast = recorder.cast(pending)
    usable = sum(digest not in both for digests in given.values() for digest in digests)
    learned = sum(vote.copy.digest not in before for vote in cast)
    moved = sum(before.get(vote.copy.digest) is vote.label.other for vote in cast)
    counts = {"learned": learned, "already known": usable - learned - moved, "moved": moved}
    print_counts(counts, reading.skipped, reading.unwrapped, as_json)
    if surplus := sum(
        v.voter == ADMINISTRATOR for v in recorder.selection.having(policy.Status.SURPLUS)
    ):
        complain(
            f"the model holds {settings.retrain.keep.at_most} lessons of each label, so {surplus} "
            "of yours stay in the ledger unused; to use them, raise retrain.keep.at_most"
        )
    if reading.skipped and not usable:
        raise SystemExit(FAILED)
