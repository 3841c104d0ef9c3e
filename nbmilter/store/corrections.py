"""How often users have had to correct the filter. A message counts once, whoever corrected it."""

from typing import NamedTuple

import sqlalchemy as sa

from nbmilter.store.schema import votes
from nbmilter.store.votes import AWAITING_RELEASE, Reason, VoteState

DAYS = 30

_STANDS = votes.c.state != VoteState.WITHDRAWN


class Figures(NamedTuple):
    rescued: int
    reported: int
    held: int


def figures(connection: sa.Connection, now: float) -> Figures:
    """Corrections in the last DAYS, and votes held since any time."""
    recent = sa.and_(_STANDS, votes.c.at >= int(now) - DAYS * 86400)
    messages = sa.func.count(votes.c.digest.distinct())
    query = sa.select(
        messages.filter(recent, votes.c.reason == Reason.RESCUED),
        messages.filter(recent, votes.c.reason == Reason.REPORTED),
        sa.func.count().filter(votes.c.state.in_(AWAITING_RELEASE)),
    )
    return Figures(*connection.execute(query).one())


def rescued_scores(connection: sa.Connection) -> list[float]:
    """What the daemon gave each rescued message that is still in the ledger."""
    query = sa.select(sa.func.max(votes.c.score)).where(_STANDS, votes.c.reason == Reason.RESCUED)
    return list(connection.scalars(query.group_by(votes.c.digest)))
