"""The ages of lessons, and deleting from the ledger what has expired.

A deletion returns the digests that it touched, for the trainer to settle.
"""

from collections.abc import Collection

import sqlalchemy as sa

from nbmilter.labels import ADMINISTRATOR, Label
from nbmilter.store.ledger import batches
from nbmilter.store.schema import horizons, lessons, mailboxes, runs, votes
from nbmilter.store.votes import AWAITING_RELEASE, VoteState

_ACTIVE = votes.c.state == VoteState.ACTIVE
_VOTER = "voter "  # with a name, the key of a horizon that is not a label's
_VOTED = sa.func.max(votes.c.at)


def _by_lesson(label: Label) -> sa.Select[bytes]:
    query = sa.select(lessons.c.digest).join(votes, votes.c.digest == lessons.c.digest)
    return query.where(lessons.c.label == label, _ACTIVE).group_by(lessons.c.digest)


def count_since(connection: sa.Connection, label: Label, time: int) -> int:
    """How many lessons have had a vote since then."""
    recent = _by_lesson(label).where(votes.c.at >= time).subquery()
    return connection.scalar(sa.select(sa.func.count()).select_from(recent)) or 0


def oldest(connection: sa.Connection, label: Label, count: int) -> list[bytes]:
    query = _by_lesson(label).order_by(_VOTED, sa.func.max(lessons.c.position))
    return list(connection.scalars(query.limit(count)))


def horizon(connection: sa.Connection, label: Label) -> int:
    """Mail that reached its mailbox by then is not read, since its lesson may have expired."""
    return connection.scalar(sa.select(horizons.c.at).filter_by(label=label)) or 0


def voter_horizons(connection: sa.Connection) -> dict[str, int]:
    """When each user last had lessons taken back."""
    rows = connection.execute(horizons.select().where(horizons.c.label.startswith(_VOTER)))
    return {key.removeprefix(_VOTER): at for key, at in rows}


def set_voter_horizons(connection: sa.Connection, voters: Collection[str], at: int) -> None:
    for voter in voters:
        _set_horizon(connection, _VOTER + voter, at)


def _set_horizon(connection: sa.Connection, key: str, at: int) -> None:
    connection.execute(horizons.delete().filter_by(label=key))
    connection.execute(horizons.insert().values(label=key, at=at))


def delete_lessons(connection: sa.Connection, label: Label, digests: Collection[bytes]) -> None:
    """Delete their active votes, and move the label's horizon past those of mailboxes."""
    latest = horizon(connection, label)
    for batch in batches(digests):
        chosen = sa.and_(votes.c.digest.in_(batch), _ACTIVE)
        by_mailboxes = sa.select(_VOTED).where(chosen, votes.c.voter != ADMINISTRATOR)
        latest = max(latest, connection.scalar(by_mailboxes) or 0)
        connection.execute(votes.delete().where(chosen))
    _set_horizon(connection, label, latest)


def delete_leftovers(connection: sa.Connection, before: int) -> list[bytes]:
    """Delete old votes that hold up no lesson, old runs, and mailboxes that have not changed."""
    has_lesson = sa.exists().where(lessons.c.digest == votes.c.digest)
    chosen = sa.and_(votes.c.at < before, ~sa.and_(_ACTIVE, has_lesson))
    digests = list(connection.scalars(sa.select(votes.c.digest).where(chosen)))
    if digests:
        connection.execute(votes.delete().where(chosen))
    connection.execute(mailboxes.delete().where(mailboxes.c.at < before))
    last_run = connection.scalar(sa.select(sa.func.max(runs.c.id))) or 0
    connection.execute(runs.delete().where(runs.c.at < before, runs.c.id < last_run))
    return digests


def withdraw_backlog(connection: sa.Connection, keep: int) -> list[bytes]:
    """Bound the held and capped votes, since each keeps a message's features.

    Whoever has most loses their oldest first, so one user's flood costs the others nothing.
    """
    waiting = votes.c.state.in_([*AWAITING_RELEASE, VoteState.CAPPED])
    latest_first = (votes.c.run.desc(), votes.c.digest)
    turn = sa.func.row_number().over(partition_by=votes.c.voter, order_by=latest_first)
    key = votes.c["digest", "voter", "run"]
    query = sa.select(*key).where(waiting).order_by(turn, votes.c.voter).offset(keep)
    excess = connection.execute(query).all()
    for batch in batches(excess):
        chosen = votes.update().where(sa.tuple_(*key).in_(batch))
        connection.execute(chosen.values(state=VoteState.WITHDRAWN))
    return [row.digest for row in excess]
