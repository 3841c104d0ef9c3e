import shlex
import sys
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from nbmilter.cli import FAILED
from nbmilter.cli._options import examples, json_option, with_settings
from nbmilter.cli._terminal import complain, lessons_text, print_json, print_table
from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.labels import Label
from nbmilter.store.votes import AWAITING_RELEASE, VoteState

if TYPE_CHECKING:
    from nbmilter.learning.summary import Summary


@examples(
    "nbmilter retrain",
    "nbmilter retrain --maildir '/var/vmail/*/*/Maildir' --dry-run",
    "nbmilter retrain --bootstrap",
)
@click.option(
    "--maildir",
    "maildirs",
    multiple=True,
    metavar="GLOB",
    type=click.Path(readable=False, path_type=Path),
    help="Read these in place of the configured mailboxes. Each match is one user's. May repeat.",
)
@click.option("--bootstrap", is_flag=True, help="Learn from the mailboxes as they stand, again.")
@click.option("--spool-only", is_flag=True, help="Learn only the moves that Dovecot has reported.")
@click.option("--dry-run", is_flag=True, help="Show what would be learned and why.")
@click.argument("strays", nargs=-1, metavar="")
@json_option
@with_settings
def command(
    settings: Settings,
    maildirs: tuple[Path, ...],
    bootstrap: bool,
    spool_only: bool,
    dry_run: bool,
    strays: tuple[str, ...],
    as_json: bool,
) -> None:
    """Learn from what users have moved into and out of Junk.

    Away from a terminal it prints nothing when all is well. It exits 2 if lessons failed their
    trial or something could not be read, having learned the rest.
    """
    from nbmilter.learning.run import retrain

    if strays:
        raise click.UsageError(
            f"Unexpected {strays[0]}. Give mailboxes as --maildir 'GLOB', "
            "in quotes, so that the shell leaves the pattern alone."
        )
    if spool_only and (maildirs or bootstrap):
        raise click.UsageError("--spool-only goes with neither --maildir nor --bootstrap.")
    if maildirs:
        settings = replace(settings, retrain=replace(settings.retrain, maildirs=maildirs, imap=()))
    sources = settings.retrain
    if not (spool_only or sources.maildirs or sources.imap or sources.spool.exists()):
        raise Error("nothing to read: set retrain.maildirs or retrain.imap, or give --maildir")
    now = int(time.time())
    summary = retrain(settings, now, bootstrap=bootstrap, spool_only=spool_only, dry_run=dry_run)
    untrained = [] if spool_only else _why_untrained(summary, settings)
    if as_json:
        print_json(_counts(summary) | {"untrained_because": untrained, "dry_run": dry_run})
    elif dry_run or sys.stdout.isatty():
        _print_outcome(summary, dry_run)
        if untrained:
            print(f"That is too few to flag mail: {'; '.join(untrained)}.")
    _warn(summary, settings)
    if summary.problems or summary.refusals:
        raise SystemExit(FAILED)


def _why_untrained(summary: "Summary", settings: Settings) -> list[str]:
    needed, reasons = settings.minimum_lessons.tag, []
    if summary.lessons[Label.SPAM] < needed:
        reasons.append(f"Junk folders have not given {needed} different spams")
    if summary.lessons[Label.HAM] < needed:
        reasons.append(f"other folders have not given {needed} read and settled messages")
    if reasons:
        reasons += [f"passed over {count} {why}" for why, count in summary.passed_over.items()]
    return reasons


def _counts(summary: "Summary") -> dict[str, object]:
    votes = [ballot.vote for ballot in summary.ballots]
    states = Counter(vote.state for vote in votes)
    active = [vote for vote in votes if vote.state is VoteState.ACTIVE]
    return {
        "bootstrapping": summary.bootstrapping,
        "mailboxes": summary.mailboxes,
        "opened": summary.opened,
        "votes": {label: sum(vote.label is label for vote in active) for label in Label},
        "reasons": Counter(vote.reason for vote in active),
        "held": sum(states[state] for state in AWAITING_RELEASE),
        "capped": states[VoteState.CAPPED],
        "expired": summary.expired,
        "skipped": summary.skipped.total(),
        "skipped_because": summary.skipped,
        "lessons": summary.lessons,
        "over_cap": summary.over_cap,
        "barred": summary.barred,
        "refused": [refusal._asdict() for refusal in summary.refusals],
        "problems": summary.problems,
    }


def _print_outcome(summary: "Summary", dry_run: bool) -> None:
    if dry_run and summary.ballots:
        rows = [
            (b.vote.voter, b.vote.label, b.vote.reason, b.vote.state, b.source)
            for b in summary.ballots
        ]
        print_table(("user", "label", "why", "state", "message"), sorted(rows))
    tally = Counter(f"{b.vote.label} ({b.vote.reason}, {b.vote.state})" for b in summary.ballots)
    votes = ", ".join(f"{count} {kind}" for kind, count in sorted(tally.items()))
    messages = f"{summary.opened} message{'s' * (summary.opened != 1)}"
    mailboxes = f"{summary.mailboxes} mailbox{'es' * (summary.mailboxes != 1)}"
    print(f"Opened {messages}, in {mailboxes} and the spool.")
    print(f"Votes{' while bootstrapping' * summary.bootstrapping}: {votes or 'none'}.")
    held = lessons_text(summary.lessons)
    print(f"The model {'would have' if dry_run else 'has'} {held}; {summary.expired} expired.")


def _warn(summary: "Summary", settings: Settings) -> None:
    for problem in summary.problems:
        complain(problem)
    for user in summary.over_cap:
        complain(
            f"{user} went over retrain.daily_cap ({settings.retrain.daily_cap}), so their votes "
            f"of today are held. To learn them: nbmilter release --user {shlex.quote(user)}. "
            "If this is old mail that was never read before: nbmilter retrain --bootstrap"
        )
    for user in summary.barred:
        complain(
            f"held new votes of {user}, because earlier ones failed their trial. To end that: "
            f"nbmilter release --user {shlex.quote(user)}, or forget with --user and --held"
        )
    for refusal in summary.refusals:
        other = Label.HAM if refusal.label is Label.SPAM else Label.SPAM
        complain(
            f"refused the {refusal.label} lessons of {', '.join(refusal.users)}: "
            f"{refusal.lookalikes} look like {other}, and they raise the errors expected on "
            f"{refusal.witnesses} other {other} lessons from {refusal.errors_without} to "
            f"{refusal.errors_with}. The model is without them: see nbmilter lessons --held"
        )
