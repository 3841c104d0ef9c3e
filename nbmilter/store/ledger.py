"""Reads and writes the ledger's runs, messages, votes and lessons, inside one transaction.

Methods that take digests take at most BATCH of them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
import sqlalchemy as sa

from nbmilter.classifier.bayes import Lesson
from nbmilter.classifier.example import Example
from nbmilter.labels import Label
from nbmilter.mailboxes.chunking import batched
from nbmilter.store.schema import former_lessons, lessons, messages, runs, votes
from nbmilter.store.votes import Vote, VoteState

BATCH = 500

Item = TypeVar("Item")

_LESSONS = sa.select(lessons.c.digest, lessons.c.label, lessons.c.weight, messages.c.features).join(
    messages, messages.c.digest == lessons.c.digest
)


class Run(NamedTuple):
    id: int = 0
    at: int = 0
    kind: str = ""
    model: str = "none"


def vote_in(row: sa.Row[Any]) -> Vote:
    label, state = Label(row.label), VoteState(row.state)
    return Vote(row.voter, label, row.reason, row.at, state, row.score, row.delivered, row.vouched)


def batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    return batched(items, BATCH)


class Ledger:
    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection

    def last_run(self) -> Run:
        row = self.connection.execute(sa.select(runs).order_by(runs.c.id.desc()).limit(1)).first()
        return Run(*row or ())

    def runs(self) -> list[Run]:
        return [Run(*row) for row in self.connection.execute(sa.select(runs).order_by(runs.c.id))]

    def add_run(self, run: Run) -> None:
        self._insert(runs, [run._asdict()])

    def examples(self, digests: Collection[bytes]) -> dict[bytes, Example]:
        rows = self.connection.execute(messages.select().where(messages.c.digest.in_(digests)))
        return {row.digest: Example(*row) for row in rows}

    def add_examples(self, examples: Collection[Example]) -> None:
        names = messages.c.keys()
        self._insert(messages, [dict(zip(names, each, strict=True)) for each in examples])

    def drop_examples(self, digests: Collection[bytes]) -> None:
        for table in (messages, former_lessons):
            self.connection.execute(table.delete().where(table.c.digest.in_(digests)))

    def votes(self, digests: Collection[bytes]) -> defaultdict[bytes, list[Vote]]:
        """Each message's votes, from first to last."""
        found: defaultdict[bytes, list[Vote]] = defaultdict(list)
        query = sa.select(votes).where(votes.c.digest.in_(digests)).order_by(votes.c.run)
        for row in self.connection.execute(query):
            found[row.digest].append(vote_in(row))
        return found

    def has_voter(self, voter: str) -> bool:
        query = sa.select(votes.c.run).filter_by(voter=voter).limit(1)
        return self.connection.scalar(query) is not None

    def add_votes(self, cast: Collection[tuple[bytes, Vote]], run: int) -> None:
        rows = [{"digest": digest, "run": run, **vote._asdict()} for digest, vote in cast]
        self._insert(votes, rows)

    def withdraw_votes(self, digests: Collection[bytes]) -> None:
        withdraw = votes.update().values(state=VoteState.WITHDRAWN)
        self.connection.execute(withdraw.where(votes.c.digest.in_(digests)))

    def lessons(self, digests: Collection[bytes]) -> dict[bytes, Lesson]:
        return dict(self._lessons(_LESSONS.where(lessons.c.digest.in_(digests))))

    def all_lessons(self) -> Iterator[Lesson]:
        return (lesson for _, lesson in self._lessons(_LESSONS))

    def latest_lessons(self, label: Label, count: int) -> dict[bytes, Lesson]:
        query = _LESSONS.where(lessons.c.label == label).order_by(lessons.c.position.desc())
        return dict(self._lessons(query.limit(count)))

    def lesson_counts(self) -> dict[Label, int]:
        query = sa.select(lessons.c.label, sa.func.count()).group_by(lessons.c.label)
        held = {Label(label): count for label, count in self.connection.execute(query)}
        return dict.fromkeys(Label, 0) | held

    def add_lessons(self, taught: Mapping[bytes, Lesson]) -> None:
        ends = [sa.select(sa.func.max(lessons.c.position)).filter_by(label=each) for each in Label]
        last = max(self.connection.scalar(end) or 0 for end in ends)
        rows = [
            {"digest": digest, "label": lesson.label, "weight": lesson.weight, "position": position}
            for position, (digest, lesson) in enumerate(taught.items(), last + 1)
        ]
        self._insert(lessons, rows)

    def drop_lessons(self, digests: Collection[bytes]) -> None:
        """Their weights are kept for `former_weights`."""
        chosen, former = lessons.c.digest.in_(digests), former_lessons.c
        is_kept = sa.exists().where(
            former.digest == lessons.c.digest, former.label == lessons.c.label
        )
        weights = sa.select(*lessons.c["digest", "label", "weight"]).where(chosen, ~is_kept)
        self.connection.execute(former_lessons.insert().from_select(list(former), weights))
        self.connection.execute(lessons.delete().where(chosen))

    def labels_oldest_first(self) -> list[tuple[bytes, Label]]:
        query = _LESSONS.with_only_columns(lessons.c.digest, lessons.c.label)
        rows = self.connection.execute(query.order_by(messages.c.arrived, lessons.c.digest))
        return [(digest, Label(label)) for digest, label in rows]

    def clear_lessons(self) -> None:
        """Drop them all, with their weights."""
        for table in (lessons, former_lessons):
            self.connection.execute(table.delete())

    def former_weights(self, digests: Collection[bytes]) -> dict[tuple[bytes, Label], int]:
        query = sa.select(former_lessons).where(former_lessons.c.digest.in_(digests))
        rows = self.connection.execute(query)
        return {(digest, Label(label)): weight for digest, label, weight in rows}

    def _lessons(self, query: sa.Select[*tuple[Any, ...]]) -> Iterator[tuple[bytes, Lesson]]:
        for digest, label, weight, packed in self.connection.execute(
            query.execution_options(yield_per=BATCH)
        ):
            yield digest, Lesson(Label(label), weight, np.frombuffer(packed, "<u4"))

    def _insert(self, table: sa.Table, rows: list[dict[str, Any]]) -> None:
        if rows:
            self.connection.execute(table.insert(), rows)
