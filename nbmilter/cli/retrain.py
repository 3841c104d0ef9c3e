import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from nbmilter.cli import FAILED
from nbmilter.cli._options import examples, json_option, with_settings
from nbmilter.cli._terminal import complain, lessons_text, print_json, print_reasons, print_table
from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.labels import Label

if TYPE_CHECKING:
    from nbmilter.learning.retrain import Summary


@examples(
    "nbmilter retrain",
    "nbmilter retrain --maildir '/var/vmail/*/*/Maildir' --dry-run",
)
@click.option(
    "--maildir",
    "maildirs",
    multiple=True,
    metavar="GLOB",
    type=click.Path(readable=False, path_type=Path),
    help="Read these in place of the configured mailboxes. Each match is one user's. May repeat.",
)
@click.option("--bootstrap", is_flag=True, hidden=True, expose_value=False)  # in 1.0.0's cron lines
@click.option("--spool-only", is_flag=True, help="Learn only the moves that Dovecot has reported.")
@click.option("--dry-run", is_flag=True, help="Show what would be learned and why.")
@click.argument("strays", nargs=-1, metavar="")
@json_option
@with_settings
def command(
    settings: Settings,
    maildirs: tuple[Path, ...],
    spool_only: bool,
    dry_run: bool,
    strays: tuple[str, ...],
    as_json: bool,
) -> None:
    """Learn from what users have moved into and out of Junk, and from what they have let lie.

    Away from a terminal it prints nothing when all is well. It exits 2 if something could not be
    read, having learned the rest.
    """
    from nbmilter.learning.retrain import retrain

    if strays:
        raise click.UsageError(
            f"Unexpected {strays[0]}. Give mailboxes as --maildir 'GLOB', "
            "in quotes, so that the shell leaves the pattern alone."
        )
    if spool_only and maildirs:
        raise click.UsageError("--spool-only does not go with --maildir.")
    if maildirs:
        settings = replace(settings, retrain=replace(settings.retrain, maildirs=maildirs, imap=()))
    sources = settings.retrain
    has_mailboxes = sources.maildirs or sources.imap or sources.spool.exists()
    if not (spool_only or has_mailboxes or settings.learns_from_the_history):
        raise Error(
            "nothing to read: set retrain.maildirs, retrain.imap or reports, or give --maildir"
        )
    summary = retrain(settings, spool_only=spool_only, dry_run=dry_run)
    untrained = [] if spool_only else _why_untrained(summary, settings)
    if as_json:
        print_json(_counts(summary) | {"untrained_because": untrained, "dry_run": dry_run})
    elif dry_run or sys.stdout.isatty():
        _print_outcome(summary, dry_run)
        if untrained:
            print(f"That is too few to flag mail: {'; '.join(untrained)}.")
    for folder in summary.spam_folders:
        complain(f"{folder}, so it gives no ham; add it to retrain.folders.junk, or else to .kept")
    for problem in summary.problems:
        complain(problem)
    if summary.problems:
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
    active = [each.vote for each in summary.cast if each.status == "active"]
    states = Counter(each.status.value for each in summary.cast)
    return {
        "mailboxes": summary.mailboxes,
        "opened": summary.opened,
        "votes": {label: sum(vote.label is label for vote in active) for label in Label},
        "reasons": Counter(vote.reason for vote in active),
        "states": states,
        "held": states["held"],
        "skipped": summary.skipped.total(),
        "skipped_because": summary.skipped,
        "unwrapped": summary.unwrapped,
        "spam_folders": summary.spam_folders,
        "lessons": summary.lessons,
        "problems": summary.problems,
    }


def _print_outcome(summary: "Summary", dry_run: bool) -> None:
    if dry_run and summary.cast:
        rows = [(v.voter, v.label, v.reason, status, source) for v, status, source in summary.cast]
        print_table(("user", "label", "why", "state", "message"), sorted(rows))
    tally = Counter(f"{vote.label} ({vote.reason}, {status})" for vote, status, _ in summary.cast)
    votes = ", ".join(f"{count} {kind}" for kind, count in sorted(tally.items()))
    print(f"Messages opened: {summary.opened}. Mailboxes: {summary.mailboxes}, and the spool.")
    print_reasons(summary.skipped, summary.unwrapped)
    print(f"Votes: {votes or 'none'}.")
    print(f"The model {'would have' if dry_run else 'has'} {lessons_text(summary.lessons)}.")
