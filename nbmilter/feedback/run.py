"""One run of `retrain`: read the sources, then record all that they teach in one transaction.

What was seen is recorded with the votes, and the spool is emptied only afterwards. So a run that
dies at any moment leaves its whole job to the next.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from msgspec.structs import replace

from nbmilter.batch import Skipped
from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.feedback import caps, expiry, sources
from nbmilter.feedback.ballots import Ballots
from nbmilter.feedback.folders import Folder
from nbmilter.feedback.record import record
from nbmilter.feedback.sample import Sample
from nbmilter.feedback.spool import Spool
from nbmilter.feedback.summary import Summary
from nbmilter.feedback.survey import Survey
from nbmilter.labels import Label
from nbmilter.store import database, memories, state
from nbmilter.store.ledger import Ledger
from nbmilter.store.report import Report
from nbmilter.training import training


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
            spool.empty()
    return summary


@contextmanager
def _survey(
    settings: Settings, spool: Spool, now: int, *, bootstrap: bool, spool_only: bool
) -> Iterator[Survey]:
    mailboxes, problems = ([], []) if spool_only else sources.mailboxes(settings.retrain)
    with database.reading(settings) as connection:
        ledger = Ledger(connection)
        held, fresh = ledger.lesson_counts(), expiry.fresh_lessons(ledger, settings, now)
        horizons = {
            Folder.JUNK: expiry.horizon(ledger, Label.SPAM, settings, now),
            Folder.KEPT: expiry.horizon(ledger, Label.HAM, settings, now),
        }
        known = memories.load(connection, [mailbox.address for mailbox in mailboxes])
    untrained = min(held.values()) < settings.minimum_lessons.tag
    summary = Summary(bootstrap or untrained, len(mailboxes), problems=problems)
    with closing(Ballots(settings, now, vouched=summary.bootstrapping)) as ballots:
        survey = Survey(ballots, known, horizons, summary, now)
        sample = Sample(survey, afresh=bootstrap)
        _follow_spool(survey, spool, settings)
        for mailbox in mailboxes:
            try:
                sample.offer(mailbox, survey.visit(mailbox))
            except Error as error:
                summary.problems.append(f"{mailbox.address}: {error}")
        if summary.bootstrapping:
            most = min(settings.retrain.bootstrap_lessons, settings.retrain.keep.at_most)
            least = settings.minimum_lessons.full
            sample.bootstrap(Counter() if bootstrap else held, least, most)
        else:
            expected = fresh + _likely_lessons(ballots, settings.retrain.daily_cap)
            sample.take(Label.HAM, expiry.ham_shortfall(expected, settings))
        yield survey


def _follow_spool(survey: Survey, spool: Spool, settings: Settings) -> None:
    for move in spool.moves():
        if isinstance(move, Skipped):
            survey.summary.problems.append(f"{move.source}: {move.reason}")
        elif not sources.is_ignored(move.user, settings.retrain):
            survey.follow(move)


def _likely_lessons(ballots: Ballots, daily_cap: int) -> Counter[Label]:
    moves = Counter(ballot.vote.voter for ballot in ballots if caps.is_move(ballot.vote))
    return Counter(b.vote.label for b in ballots if moves[b.vote.voter] <= daily_cap)


def _reported(last: Report, summary: Summary, now: int, *, spool_only: bool) -> Report:
    """A run over the spool alone can raise an alarm, but only a full run ends one."""
    refused = bool(summary.refusals)
    if spool_only:
        return replace(last, refused=last.refused or refused)
    return replace(last, refused=refused, last_retrain=now, unreadable=len(summary.problems))
