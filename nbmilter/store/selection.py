"""Finds and changes votes by who cast them and when, where the ledger does so by message.

A change returns the digests that it touched, for the trainer to settle.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa

from nbmilter.labels import Label
from nbmilter.store.ledger import vote_in
from nbmilter.store.schema import messages, votes
from nbmilter.store.votes import AWAITING_RELEASE, Vote, VoteState

_IS_HELD = votes.c.state.in_(AWAITING_RELEASE)
_LATER = votes.alias()
_IS_SUPERSEDED = sa.exists().where(
    _LATER.c.digest == votes.c.digest,
    _LATER.c.voter == votes.c.voter,
    _LATER.c.run > votes.c.run,
    _LATER.c.state != VoteState.WITHDRAWN,
)


class Selection(NamedTuple):
    """The votes that match every part that is given."""

    voter: str | None = None
    label: Label | None = None
    states: Collection[VoteState] = tuple(VoteState)
    vouched: bool | None = None
    since: int = 0
    after_run: int = 0

    def _where(self) -> sa.ColumnElement[bool]:
        names = ("voter", "label", "vouched")
        equal = [
            votes.c[name] == getattr(self, name)
            for name in names
            if getattr(self, name) is not None
        ]
        later = (votes.c.at >= self.since, votes.c.run > self.after_run)
        return sa.and_(votes.c.state.in_(self.states), *later, *equal)

    def votes(self, connection: sa.Connection) -> Iterator[tuple[bytes, Vote]]:
        """Each with its message's digest, from first to last."""
        query = sa.select(votes).where(self._where()).order_by(votes.c.run, votes.c.voter)
        return ((row.digest, vote_in(row)) for row in connection.execute(query))

    def origins(self, connection: sa.Connection) -> Iterator[tuple[bytes, bytes, Vote]]:
        """Each with its message's digest and origin."""
        query = sa.select(votes, messages.c.origin).where(self._where())
        rows = connection.execute(query.join(messages, messages.c.digest == votes.c.digest))
        return ((row.digest, row.origin, vote_in(row)) for row in rows)

    def hold(self, connection: sa.Connection, state: VoteState = VoteState.HELD) -> list[bytes]:
        return self._change(connection, votes.c.state == VoteState.ACTIVE, state=state)

    def withdraw(self, connection: sa.Connection) -> list[bytes]:
        stands = votes.c.state != VoteState.WITHDRAWN
        return self._change(connection, stands, state=VoteState.WITHDRAWN)

    def release(self, connection: sa.Connection, run: int) -> list[bytes]:
        """Held votes become votes of this run, unless their voter has changed their mind since."""
        stale = self.withdraw_superseded(connection)
        released = self._change(connection, _IS_HELD, state=VoteState.ACTIVE, vouched=True, run=run)
        return stale + released

    def withdraw_superseded(self, connection: sa.Connection) -> list[bytes]:
        return self._change(connection, _IS_HELD & _IS_SUPERSEDED, state=VoteState.WITHDRAWN)

    def _change(
        self, connection: sa.Connection, among: sa.ColumnElement[bool], **values: Any
    ) -> list[bytes]:
        chosen = sa.and_(self._where(), among)
        digests = list(connection.scalars(sa.select(votes.c.digest).where(chosen)))
        connection.execute(votes.update().where(chosen).values(values))
        return digests


def active_runs(connection: sa.Connection) -> set[int]:
    """The runs that cast a vote which still counts."""
    query = sa.select(votes.c.run).where(votes.c.state == VoteState.ACTIVE)
    return set(connection.scalars(query.distinct()))
