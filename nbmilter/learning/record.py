"""The part of a run that holds the ledger: cap, teach, try, top up and expire, in that order."""

from nbmilter.config.settings import Settings
from nbmilter.labels import ADMINISTRATOR
from nbmilter.learning import caps, expiry, trial
from nbmilter.learning.ballots import Ballot
from nbmilter.learning.survey import Survey
from nbmilter.learning.trainer import Trainer
from nbmilter.store import memories
from nbmilter.store.ledger import batches
from nbmilter.store.selection import Selection
from nbmilter.store.votes import Reason, Vote, VoteState, standing


def record(trainer: Trainer, survey: Survey, settings: Settings) -> None:
    summary, now = survey.summary, survey.now
    corrections, top_up = _still_new(trainer, survey)
    if corrections:
        corrections, summary.over_cap, summary.barred = caps.apply(
            trainer, corrections, settings.retrain, now
        )
        _teach(trainer, survey, corrections)
        trainer.withdraw_superseded()
    if top_up:
        doubted = {*summary.over_cap, *(user for each in summary.refusals for user in each.users)}
        wanted = expiry.ham_shortfall(expiry.fresh_lessons(trainer.ledger, settings, now), settings)
        _teach(trainer, survey, [b for b in top_up if b.vote.voter not in doubted][:wanted])
    if summary.refusals:
        _note_held(trainer, summary.ballots)
    summary.expired = expiry.expire(trainer, settings, now)
    summary.lessons = dict(trainer.counts.lessons)
    memories.save(trainer.ledger.connection, survey.changed_memories, now)


def _still_new(trainer: Trainer, survey: Survey) -> tuple[list[Ballot], list[Ballot]]:
    """Corrections and the top-up, less what another host has recorded since they were read."""
    corrections, top_up = [], []
    disputed = {b.digest for b in survey.ballots if caps.is_move(b.vote)}
    for batch in batches(survey.ballots):
        votes = trainer.ledger.votes([ballot.digest for ballot in batch])
        for ballot in batch:
            vote, earlier = ballot.vote, votes[ballot.digest]
            is_disputed = ballot.digest in disputed or any(map(caps.is_move, earlier))
            if _repeats(vote, earlier) or (vote.reason == Reason.KEPT and is_disputed):
                continue  # one user's keeping a message must not cancel another's report of it
            if vote.reason == Reason.KEPT and not vote.vouched:
                if not earlier:
                    top_up.append(ballot)
            elif standing(earlier).get(ADMINISTRATOR) is vote.label:
                corrections.append(ballot._replace(vote=vote._replace(vouched=True)))
            else:
                corrections.append(ballot)
    return corrections, top_up


def _repeats(vote: Vote, earlier: list[Vote]) -> bool:
    """Bootstrapping may cast a held vote again."""
    last = next((each for each in reversed(earlier) if each.voter == vote.voter), None)
    if last is None or (vote.vouched and last.state is VoteState.HELD):
        return False
    return last.label is vote.label


def _teach(trainer: Trainer, survey: Survey, ballots: list[Ballot]) -> None:
    trainer.cast(survey.ballots.in_order({ballot.key: ballot for ballot in ballots}))
    survey.summary.ballots += ballots
    survey.summary.refusals += trial.hold_harmful(
        trainer, [ballot.vote for ballot in ballots], survey.now
    )


def _note_held(trainer: Trainer, ballots: list[Ballot]) -> None:
    cast = Selection(after_run=trainer.run - 1).votes(trainer.ledger.connection)
    states = {(vote.voter, digest): vote.state for digest, vote in cast}
    ballots[:] = [ballot.with_state(states[ballot.key]) for ballot in ballots]
