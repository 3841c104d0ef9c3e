"""Limits on how much one user, or mail from one sender or list, can teach.

They leave alone votes that are vouched for, and the sample, which no user chose.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import product

from nbmilter.config.retrain import Retrain
from nbmilter.feedback.ballots import Ballot
from nbmilter.labels import Label
from nbmilter.store.selection import Selection
from nbmilter.trainer import Trainer
from nbmilter.votes import Reason, Vote, VoteState

SENDER_SECONDS = 30 * 86400


def start_of_day(now: int) -> int:
    return int(time.mktime((*time.localtime(now)[:3], 0, 0, 0, 0, 0, -1)))


def is_move(vote: Vote) -> bool:
    return not vote.vouched and vote.reason not in (Reason.ANSWERED, Reason.KEPT)


def apply(
    trainer: Trainer, ballots: list[Ballot], settings: Retrain, now: int
) -> tuple[list[Ballot], list[str]]:
    """The ballots in the states that the caps allow, and the users who are over the daily cap.

    The earlier votes of those users today are held too. A user with refused votes has more of
    that label held until the administrator decides, since a few that slip through do much harm.
    """
    connection = trainer.ledger.connection
    today = Selection(since=start_of_day(now), vouched=False)
    earlier = [v for _, v in today.votes(connection) if v.state is not VoteState.WITHDRAWN]
    moves = Counter(v.voter for v in [*earlier, *(b.vote for b in ballots)] if is_move(v))
    voters = {ballot.vote.voter for ballot in ballots if not ballot.vote.vouched}
    over = {voter for voter in voters if moves[voter] > settings.daily_cap}
    for voter in sorted(over):
        trainer.settle(today._replace(voter=voter).hold(connection))
    refused = Selection(states=[VoteState.REFUSED]).votes(connection)
    barred = {(vote.voter, vote.label) for _, vote in refused} | set(product(over, Label))
    ballots = [
        b.with_state(VoteState.HELD) if b.vote[:2] in barred and not b.vote.vouched else b
        for b in _without_excess_answers(ballots, earlier, settings.daily_cap)
    ]
    return _cap_senders(trainer, ballots, settings.sender_cap, now), sorted(over)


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
