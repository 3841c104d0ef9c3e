"""Tries the new model on other users' lessons, and holds the votes that make it clearly worse.

A model flags none of the ham that it was taught, even when poisoned, so each witness is scored
with its own counts taken out. A user is judged by all that they have taught and not just by
today's votes, or a few a day would never show. Then the run is judged as a whole, since a mail
client's own filter can mislead many users at once.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from nbmilter.bayes import Counts, Lesson
from nbmilter.labels import Label
from nbmilter.store.ledger import Ledger, batches
from nbmilter.store.selection import Selection
from nbmilter.trainer import Trainer
from nbmilter.votes import Vote, VoteState, standing

WITNESSES = 2000  # the latest lessons of each label
CLEARLY = 3  # witnesses that must turn wrong, beyond those that turn right

_OTHER = {Label.HAM: Label.SPAM, Label.SPAM: Label.HAM}


class Refusal(NamedTuple):
    users: list[str]
    label: Label
    lessons: int
    spoiled: int  # lessons of the other label that these made the model get wrong
    tried: int


def hold_harmful(trainer: Trainer, cast: Iterable[Vote]) -> list[Refusal]:
    """Call it once the votes have been cast."""
    on_trial = [vote for vote in cast if vote.state is VoteState.ACTIVE and not vote.vouched]
    refusals = []
    for label in Label:
        if not (voters := sorted({vote.voter for vote in on_trial if vote.label is label})):
            continue
        votes = Selection(label=label, state=VoteState.ACTIVE, vouched=False)
        suspects = [votes._replace(voter=voter) for voter in voters]
        if len(voters) > 1:
            suspects.append(votes._replace(after_run=trainer.run - 1))
        hearing = _Hearing(trainer, label)
        for suspect in suspects:
            if refusal := hearing.judge(suspect):
                refusals.append(refusal)
                trainer.settle(suspect.hold(trainer.ledger.connection))
                hearing = _Hearing(trainer, label)
    return refusals


class _Hearing:
    """Weighs lessons of one label against the model as it stands."""

    def __init__(self, trainer: Trainer, label: Label) -> None:
        self._ledger, self._counts, self._label = trainer.ledger, trainer.counts, label
        witnesses = self._ledger.latest_lessons(_OTHER[label], WITNESSES)
        self._tried = len(witnesses)
        self._wrong = _misjudged(self._counts, witnesses)

    def judge(self, suspect: Selection) -> Refusal | None:
        if len(self._wrong) < CLEARLY:
            return None
        users, lessons = _resting_on(self._ledger, suspect, self._label)
        wrong = self._of_others(self._wrong, suspect)
        with _taken_out(self._counts, lessons.values()):
            spoiled = len(wrong) - len(_misjudged(self._counts, wrong))
        if spoiled < CLEARLY or spoiled - self._mended(suspect, lessons) < CLEARLY:
            return None
        return Refusal(sorted(users), self._label, len(lessons), spoiled, self._tried)

    def _mended(self, suspect: Selection, lessons: Mapping[bytes, Lesson]) -> int:
        alike = self._ledger.latest_lessons(self._label, WITNESSES)
        witnesses = self._of_others({d: alike[d] for d in alike.keys() - lessons.keys()}, suspect)
        with _taken_out(self._counts, lessons.values()):
            without = len(_misjudged(self._counts, witnesses))
        return max(without - len(_misjudged(self._counts, witnesses)), 0)

    def _of_others(
        self, lessons: Mapping[bytes, Lesson], suspect: Selection
    ) -> dict[bytes, Lesson]:
        return {
            digest: lessons[digest]
            for batch in batches(lessons)
            for digest, votes in self._ledger.votes(batch).items()
            if standing(votes).keys() != {suspect.voter}
        }


def _resting_on(
    ledger: Ledger, suspect: Selection, label: Label
) -> tuple[set[str], dict[bytes, Lesson]]:
    """The voters, and the lessons that only these votes hold up."""
    chosen = {(vote.voter, digest) for digest, vote in suspect.votes(ledger.connection)}
    lessons = {}
    for batch in batches({digest for _, digest in chosen}):
        votes = ledger.votes(batch)
        for digest, lesson in ledger.lessons(batch).items():
            backers = [voter for voter, said in standing(votes[digest]).items() if said is label]
            if lesson.label is label and all((voter, digest) in chosen for voter in backers):
                lessons[digest] = lesson
    return {voter for voter, _ in chosen}, lessons


def _misjudged(counts: Counts, lessons: Mapping[bytes, Lesson]) -> dict[bytes, Lesson]:
    return {
        digest: lesson
        for digest, lesson in lessons.items()
        if (counts.margin_without(lesson) > 0) != (lesson.label is Label.SPAM)
    }


@contextmanager
def _taken_out(counts: Counts, lessons: Iterable[Lesson]) -> Iterator[None]:
    lessons = list(lessons)
    for lesson in lessons:
        counts.remove(lesson)
    yield
    for lesson in lessons:
        counts.add(lesson)
