"""One run of `retrain`: read the sources, then record all that they teach in one transaction.

What was seen is recorded with the votes, and the spool is emptied only afterwards. So a run that
dies at any moment leaves its whole job to the next.
"""

import time
from collections import Counter
from contextlib import closing
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from nbmilter.config.settings import Settings
from nbmilter.filter.scanner import Scanner
from nbmilter.labels import Label
from nbmilter.learning.changes import Changes
from nbmilter.learning.header_scan import HeaderScan
from nbmilter.learning.mailbox_state import MailboxState
from nbmilter.learning.pending import PendingVotes
from nbmilter.learning.policy import Status
from nbmilter.learning.recording import local_model, recording
from nbmilter.learning.reported import HistoryVotes
from nbmilter.learning.spam_folders import is_mostly_spam
from nbmilter.mailboxes import sources
from nbmilter.mailboxes.batch import Skipped
from nbmilter.mailboxes.folders import Folder
from nbmilter.mailboxes.mailbox import folder_key
from nbmilter.mailboxes.spool import Spool
from nbmilter.store import database, last_run, state
from nbmilter.store.ledger import Ledger
from nbmilter.store.senders import SenderLedger
from nbmilter.store.votes import Vote


class Cast(NamedTuple):
    vote: Vote
    status: Status
    source: str


class Summary(NamedTuple):
    mailboxes: int
    opened: int
    cast: list[Cast]
    lessons: dict[Label, int]  # in the model, after the run
    skipped: Counter[str]
    unwrapped: Counter[str]
    passed_over: Counter[str]
    spam_folders: list[str]  # kept folders that have just been found to hold mostly spam
    problems: list[str]  # what could not be read


def retrain(settings: Settings, *, spool_only: bool = False, dry_run: bool = False) -> Summary:
    state.prepare(settings.state)
    spool = Spool(settings.retrain.spool, settings.retrain.folders)
    # A lock of its own, so that `learn` need not wait while mailboxes are read.
    with (
        state.holding(settings.state / "retrain.lock"),
        closing(PendingVotes(settings.state)) as pending,
    ):
        changes, header_scan, mailboxes = _read(settings, spool, pending, spool_only=spool_only)
        with recording(settings, "retrain", dry_run=dry_run) as recorder:
            recorder.rename(pending.renamed)
            if header_scan:
                header_scan.update.record(recorder.senders)
            if settings.learns_from_the_history:
                from_history = HistoryVotes(settings, recorder, pending)
                from_history.gather()
                changes.skipped += from_history.skipped
            votes = recorder.cast(pending)
            recorder.ledger.save_mailbox_states(changes.changed_states)
            seconds = settings.history.seconds
            recorder.ledger.add_overlooked(changes.overlooked, int(time.time()), seconds)
            if not spool_only:
                figures = {"last_retrain": time.time(), "unreadable": len(changes.problems)}
                recorder.last_run = replace(recorder.last_run, **figures)
        problems = changes.problems + ([] if dry_run else spool.empty())
    statuses = {(v.voter, v.copy.digest): own for v, own in recorder.selection.statuses.items()}
    cast = [
        Cast(v, statuses.get((v.voter, v.copy.digest), Status.SURPLUS), pending.sources[v.copy.key])
        for v in votes
    ]
    return Summary(
        mailboxes,
        changes.opened,
        cast,
        recorder.run.lessons,
        changes.skipped,
        changes.unwrapped,
        changes.passed_over,
        changes.spam_folders,
        problems,
    )


def _read(
    settings: Settings, spool: Spool, pending: PendingVotes, *, spool_only: bool
) -> tuple[Changes, HeaderScan | None, int]:
    """What has changed, and in how many mailboxes it was looked for."""

    @cache  # a night with nothing new never asks
    def last_votes() -> dict[tuple[str, bytes], Vote]:
        with database.reading(settings) as connection:
            return {(vote.voter, vote.copy.digest): vote for vote in Ledger(connection).votes()}

    @cache
    def spam_folders(user: str) -> set[bytes]:
        with database.reading(settings) as connection:
            own = Ledger(connection).mailbox_states(x.address for x in everybody if x.user == user)
        tallies = [
            each for packed in own.values() for each in MailboxState.unpack(packed).tallies.items()
        ]
        return {name for name, tally in tallies if is_mostly_spam(tally)}

    mailboxes, problems = sources.mailboxes(settings.retrain)
    everybody, users = mailboxes, {mailbox.user for mailbox in mailboxes}
    if spool_only:
        mailboxes, problems = [], []
    with database.reading(settings) as connection:
        states = Ledger(connection).mailbox_states(mailbox.address for mailbox in mailboxes)
        key = SenderLedger(connection).directory().key
    header_scan = None
    if settings.user_senders:
        report = last_run.read(settings.state)
        header_scan = HeaderScan(
            settings, key, (report and report.last_retrain) or 0, len(mailboxes)
        )
        header_scan.update.mailboxes = {mailbox.user for mailbox in mailboxes}
    changes = Changes(pending, states, lambda *pair: last_votes().get(pair), header_scan)
    changes.problems += problems
    for move in spool.moves(users):
        if isinstance(move, Skipped):
            changes.problems.append(f"{move.source}: {move.reason}")
        elif sources.is_ignored(move.user, settings.retrain):
            continue
        elif move.folder is not Folder.KEPT or folder_key(move.place) not in spam_folders(
            move.user
        ):
            changes.follow(move)
    changes.scan(mailboxes)
    model = local_model(settings)
    changes.judge_folders(model if model and Scanner(settings, model).is_trained else None)
    changes.problems += sources.unreadable_folders(mailboxes)
    return changes, header_scan, len(mailboxes)
