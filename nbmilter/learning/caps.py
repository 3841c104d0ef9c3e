"""Limits on how much one user, or mail from one sender or list, can teach.

They leave alone votes that are vouched for, and the sample, which no user chose.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from nbmilter.config.retrain import Retrain
from nbmilter.labels import Label
from nbmilter.learning.ballots import Ballot
from nbmilter.learning.trainer import Trainer
from nbmilter.store.selection import Selection
from nbmilter.store.votes import Reason, Vote, VoteState

SENDER_SECONDS = 30 * 86400
BAR_SECONDS = 30 * 86400


class Capped(NamedTuple):
    ballots: list[Ballot]  # in the states that the caps allow
    over_cap: list[str]  # users
    barred: list[str]  # users with a ballot held because of earlier, refused votes


def start_of_day(now: int) -> int:
    return int(time.mktime((*time.localtime(now)[:3], 0, 0, 0, 0, 0, -1)))


def is_move(vote: Vote) -> bool:
    return not vote.vouched and vote.reason not in (Reason.ANSWERED, Reason.KEPT)


def apply(trainer: Trainer, ballots: list[Ballot], settings: Retrain, now: int) -> Capped:
    """A user who is over the daily cap has their earlier votes of today held too."""
    connection = trainer.ledger.connection
    today = Selection(since=start_of_day(now), vouched=False)
    earlier = [v for _, v in today.votes(connection) if v.state is not VoteState.WITHDRAWN]
    moves = Counter(v.voter for v in [*earlier, *(b.vote for b in ballots)] if is_move(v))
    voters = {ballot.vote.voter for ballot in ballots if not ballot.vote.vouched}
    over = {voter for voter in voters if moves[voter] > settings.daily_cap}
    for voter in sorted(over):
        trainer.hold(today._replace(voter=voter))
    bars, barred, allowed = _bars(trainer, ballots, settings.daily_cap, now), set(), []
    for ballot in _without_excess_answers(ballots, earlier, settings.daily_cap):
        vote = ballot.vote
        is_barred = (vote.voter, vote.label) in bars and not vote.vouched
        is_over = vote.voter in over and not vote.vouched
        allowed.append(ballot.with_state(VoteState.HELD) if is_barred or is_over else ballot)
        if is_barred:
            barred.add(vote.voter)
    allowed = _cap_senders(trainer, allowed, settings.sender_cap, now)
    return Capped(allowed, sorted(over), sorted(barred))


def _bars(trainer: Trainer, ballots: list[Ballot], cap: int, now: int) -> set[tuple[str, Label]]:
    """Refused votes bar more of their label, since a few that slip through do much harm.

    A bar lapses when the user reverses them, or with time unless the user keeps up a flood.
    """
    connection, since = trainer.ledger.connection, now - BAR_SECONDS
    reversing = {ballot.key for ballot in ballots}
    held = Selection(states=[VoteState.HELD], since=since).votes(connection)
    flood = Counter((vote.voter, vote.label) for _, vote in held)
    return {
        (vote.voter, vote.label)
        for digest, vote in Selection(states=[VoteState.REFUSED]).votes(connection)
        if (vote.voter, digest) not in reversing
        if vote.at >= since or flood[vote.voter, vote.label] > cap
    }


def _without_excess_answers(
    ballots: list[Ballot], earlier: Iterable[Vote], cap: int
) -> list[Ballot]:
    """Answering much mail is no cause for alarm. Past the cap, the older is just not learned."""
    answers = Counter(vote.voter for vote in earlier if vote.reason == Reason.ANSWERED)
    allowed = []
    for ballot in sorted(ballots, key=lambda ballot: -ballot.vote.delivered):
        vote = ballot.vote
        if vote.reason == Reason.ANSWERED and not vote.vouched:
            answers[vote.voter] += 1
            if answers[vote.voter] > cap:
                continue
        allowed.append(ballot)
    return allowed


def _cap_senders(trainer: Trainer, ballots: list[Ballot], cap: int, now: int) -> list[Ballot]:
    recent = Selection(since=now - SENDER_SECONDS, states=[VoteState.ACTIVE], vouched=False)
    taught: defaultdict[tuple[bytes, Label], set[bytes]] = defaultdict(set)
    for digest, origin, vote in recent.origins(trainer.ledger.connection):
        if vote.reason != Reason.KEPT:
            taught[origin, vote.label].add(digest)
    capped = []
    for ballot in ballots:
        if ballot.vote.state is VoteState.ACTIVE and not ballot.vote.vouched:
            lessons = taught[ballot.origin, ballot.vote.label]
            if len(lessons) < cap or ballot.digest in lessons or _is_undoing(trainer, ballot):
                lessons.add(ballot.digest)
            else:
                ballot = ballot.with_state(VoteState.CAPPED)
        capped.append(ballot)
    return capped


def _is_undoing(trainer: Trainer, ballot: Ballot) -> bool:
    """A user can always take back their own mistake."""
    votes = trainer.ledger.votes([ballot.digest])[ballot.digest]
    return any(v.voter == ballot.vote.voter and v.state is VoteState.ACTIVE for v in votes)
