"""The ages of lessons, and deleting from the ledger what has expired.

A deletion returns the digests that it touched, for the trainer to settle.
"""

from collections.abc import Collection

import sqlalchemy as sa

from nbmilter.labels import Label
from nbmilter.store.ledger import batches
from nbmilter.store.schema import horizons, lessons, mailboxes, runs, votes
from nbmilter.votes import ADMINISTRATOR, AWAITING_RELEASE, VoteState

_ACTIVE = votes.c.state == VoteState.ACTIVE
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
    return connection.scalar(sa.select(horizons.c.at).filter_by(label=label)) or 0


def delete_lessons(connection: sa.Connection, label: Label, digests: Collection[bytes]) -> None:
    """Delete their active votes, and move the label's horizon past those of mailboxes."""
    latest = horizon(connection, label)
    for batch in batches(digests):
        chosen = sa.and_(votes.c.digest.in_(batch), _ACTIVE)
        by_mailboxes = sa.select(_VOTED).where(chosen, votes.c.voter != ADMINISTRATOR)
        latest = max(latest, connection.scalar(by_mailboxes) or 0)
        connection.execute(votes.delete().where(chosen))
    connection.execute(horizons.delete().filter_by(label=label))
    connection.execute(horizons.insert().values(label=label, at=latest))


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
    """Withdraw all but the latest held and capped votes, since each keeps a message's features."""
    waiting = votes.c.state.in_([*AWAITING_RELEASE, VoteState.CAPPED])
    query = sa.select(votes.c.digest).where(waiting).order_by(votes.c.run.desc(), votes.c.digest)
    digests = list(connection.scalars(query.offset(keep)))
    for batch in batches(digests):
        chosen = votes.update().where(waiting, votes.c.digest.in_(batch))
        connection.execute(chosen.values(state=VoteState.WITHDRAWN))
    return digests
