"""One run of `retrain`: read the sources, then record all that they teach in one transaction.

What was seen is recorded with the votes, and the spool is emptied only afterwards. So a run that
dies at any moment leaves its whole job to the next.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from msgspec.structs import replace

from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.labels import Label
from nbmilter.learning import caps, expiry
from nbmilter.learning.ballots import Ballots
from nbmilter.learning.mode import Mode
from nbmilter.learning.record import record
from nbmilter.learning.sample import Sample
from nbmilter.learning.summary import Summary
from nbmilter.learning.survey import Survey
from nbmilter.learning.training import training
from nbmilter.mailboxes import sources
from nbmilter.mailboxes.batch import Skipped
from nbmilter.mailboxes.folders import Folder
from nbmilter.mailboxes.spool import Spool
from nbmilter.store import ageing, database, memories, state
from nbmilter.store.last_run import LastRun
from nbmilter.store.ledger import Ledger


class _OnlyLookingError(Exception):
    """Undoes a dry run's transaction."""


def retrain(
    settings: Settings,
    now: int,
    *,
    bootstrap: bool = False,
    spool_only: bool = False,
    dry_run: bool = False,
) -> Summary:
    state.prepare(settings.state)
    spool = Spool(settings.retrain.spool, settings.retrain.folders)
    # A lock of its own, so that `learn` need not wait while mailboxes are read.
    with state.holding(settings.state / "retrain.lock"):
        with _survey(settings, spool, now, bootstrap=bootstrap, spool_only=spool_only) as survey:
            summary = survey.summary
            with suppress(_OnlyLookingError), training(settings, "retrain") as trainer:
                record(trainer, survey, settings)
                trainer.report = _reported(trainer.report, summary, now, spool_only=spool_only)
                if dry_run:
                    raise _OnlyLookingError
        if not dry_run:
            summary.problems += spool.empty()
    return summary


@contextmanager
def _survey(
    settings: Settings, spool: Spool, now: int, *, bootstrap: bool, spool_only: bool
) -> Iterator[Survey]:
    mailboxes, problems = sources.mailboxes(settings.retrain)
    users = {mailbox.user for mailbox in mailboxes}
    if spool_only:
        mailboxes, problems = [], []
    with database.reading(settings) as connection:
        ledger = Ledger(connection)
        held, fresh = ledger.lesson_counts(), expiry.fresh_lessons(ledger, settings, now)
        if bootstrap:
            mode = Mode.AFRESH
        elif min(held.values()) < settings.minimum_lessons.tag:
            mode = Mode.UNTRAINED
        else:
            mode = Mode.NIGHTLY
        cutoff = 0 if mode.bootstraps else expiry.cutoff(settings, now)
        horizons = {
            Folder.JUNK: max(cutoff, ageing.horizon(connection, Label.SPAM)),
            Folder.KEPT: max(cutoff, ageing.horizon(connection, Label.HAM)),
        }
        voter_horizons = ageing.voter_horizons(connection)
        known = memories.load(connection, [mailbox.address for mailbox in mailboxes])
    summary = Summary(mode.bootstraps, len(mailboxes), problems=problems)
    with closing(Ballots(settings, now)) as ballots:
        survey = Survey(ballots, known, horizons, summary, mode, now)
        sample = Sample(survey, voter_horizons)
        _follow_spool(survey, spool, users, settings)
        for mailbox in mailboxes:
            try:
                sample.offer(mailbox, survey.visit(mailbox))
            except Error as error:
                summary.problems.append(f"{mailbox.address}: {error}")
        if mode.bootstraps:
            minimum, start = settings.minimum_lessons, held if mode is Mode.UNTRAINED else Counter()
            most = min(settings.retrain.bootstrap_lessons, settings.retrain.keep.at_most)
            sample.bootstrap(start, needed=minimum.tag, least=minimum.full, most=most)
        else:
            likely = _likely_lessons(ballots, settings.retrain.daily_cap)
            sample.top_up(expiry.ham_shortfall(fresh + likely, settings))
        summary.problems += sources.unreadable_folders(mailboxes)
        yield survey


def _follow_spool(survey: Survey, spool: Spool, users: set[str], settings: Settings) -> None:
    for move in spool.moves(users):
        if isinstance(move, Skipped):
            survey.summary.problems.append(f"{move.source}: {move.reason}")
        elif not sources.is_ignored(move.user, settings.retrain):
            survey.follow(move)


def _likely_lessons(ballots: Ballots, daily_cap: int) -> Counter[Label]:
    moves = Counter(ballot.vote.voter for ballot in ballots if caps.is_move(ballot.vote))
    return Counter(b.vote.label for b in ballots if moves[b.vote.voter] <= daily_cap)


def _reported(last: LastRun, summary: Summary, now: int, *, spool_only: bool) -> LastRun:
    """A run over the spool alone can raise an alarm, but only a full run ends one."""
    refused = bool(summary.refusals)
    if spool_only:
        return replace(last, refused=last.refused or refused)
    return replace(last, refused=refused, last_retrain=now, unreadable=len(summary.problems))
