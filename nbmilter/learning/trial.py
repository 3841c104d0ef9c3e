"""Tries the new model on other users' lessons, and holds the votes that make it clearly worse.

The witnesses are other users' lessons of the opposite label. A model flags none of the ham that
it was taught, even when poisoned, so each is scored with its own counts taken out. Any spam
lesson moves ham a little towards spam, so that alone proves nothing. Lessons fail if the
witnesses suffer and, to a model without them, several look just like the witnesses. Spam that
was really missed seldom does: it scores between the labels.

A user is judged by a month of votes, or a few a day would never show. Then the run's spam is
judged as a whole, since a mail client's own filter can junk good mail for many users at once.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbmilter.classifier.bayes import LIGHT, Counts, Lesson
from nbmilter.labels import Label
from nbmilter.learning.trainer import Trainer
from nbmilter.store.ledger import Ledger, batches
from nbmilter.store.selection import Selection
from nbmilter.store.votes import Vote, VoteState, standing

RECORD_SECONDS = 30 * 86400
WITNESSES = 1000  # the latest lessons of a label
FEWEST_WITNESSES = 20
SHARE = 0.1  # of the lessons that carry weight, those that must look like witnesses
HARM = 0.5  # in expected errors among the witnesses

# Rescues get the benefit of the doubt, because refusing a true one keeps good mail in Junk.
_SEVERAL = {Label.SPAM: 3, Label.HAM: 10}
_LIKENESS = {Label.SPAM: 0.1, Label.HAM: 0.25}  # a lookalike is more typical than this share
_OPPOSITE = {Label.HAM: Label.SPAM, Label.SPAM: Label.HAM}


class Refusal(NamedTuple):
    users: list[str]
    label: Label
    lookalikes: int
    witnesses: int
    errors_without: float
    errors_with: float


def hold_harmful(trainer: Trainer, cast: Iterable[Vote], now: int) -> list[Refusal]:
    """Call it once the votes have been cast."""
    on_trial = [vote for vote in cast if vote.state is VoteState.ACTIVE and not vote.vouched]
    refusals = []
    for label in Label:
        voters = sorted({vote.voter for vote in on_trial if vote.label is label})
        month = Selection(
            label=label, states=[VoteState.ACTIVE], vouched=False, since=now - RECORD_SECONDS
        )
        hearing = _Hearing(trainer, label)
        for voter in voters:
            if refusal := hearing.judge(month._replace(voter=voter)):
                refusals.append(refusal)
                trainer.hold(month._replace(voter=voter), VoteState.REFUSED)
        run = month._replace(after_run=trainer.run - 1)
        if label is Label.SPAM and len(voters) > 1 and (refusal := hearing.judge(run)):
            refusals.append(refusal)
            for voter in refusal.users:
                trainer.hold(run._replace(voter=voter))
    return refusals


class _Witnesses(NamedTuple):
    lessons: list[Lesson]
    voters: list[Collection[str]]
    leanings: NDArray[np.float64]  # towards the label on trial, in the new model


class _Hearing:
    """Weighs lessons of one label."""

    def __init__(self, trainer: Trainer, label: Label) -> None:
        self._ledger, self._counts, self._label = trainer.ledger, trainer.counts, label
        self._sign = 1 if label is Label.SPAM else -1
        self._called: _Witnesses | None = None

    def judge(self, suspect: Selection) -> Refusal | None:
        accused = _resting_on(self._ledger, suspect, self._label)
        heavy = [(lesson, voters) for lesson, voters in accused if lesson.weight > LIGHT]
        if len(heavy) < _SEVERAL[self._label]:
            return None
        called = self._called = self._called or self._call_witnesses()
        chosen = [at for at, voters in enumerate(called.voters) if voters != {suspect.voter}]
        if len(chosen) < FEWEST_WITNESSES:
            return None
        witnesses = [called.lessons[at] for at in chosen]
        enough = max(_SEVERAL[self._label], SHARE * len(heavy))
        with _taken_out(self._counts, [lesson for lesson, _ in accused]):
            own = np.array([self._sign * self._counts.margin(each.features) for each, _ in heavy])
            if self._alike(own, called.leanings[chosen]).sum() < enough:
                return None  # as nearly always, and without scoring the witnesses again
            without = self._leanings(witnesses)
        alike = self._alike(own, without)
        errors = _errors(without), _errors(self._leanings(witnesses))
        if alike.sum() < enough or errors[1] - errors[0] < HARM:
            return None
        users = {user for at in alike.nonzero()[0] for user in heavy[at][1]}
        return Refusal(sorted(users), self._label, int(alike.sum()), len(witnesses), *errors)

    def _call_witnesses(self) -> _Witnesses:
        latest = self._ledger.latest_lessons(_OPPOSITE[self._label], WITNESSES)
        votes = {
            d: each for batch in batches(latest) for d, each in self._ledger.votes(batch).items()
        }
        lessons = list(latest.values())
        return _Witnesses(
            lessons, [set(standing(votes[d])) for d in latest], self._leanings(lessons)
        )

    def _leanings(self, witnesses: list[Lesson]) -> NDArray[np.float64]:
        return np.array([self._sign * self._counts.margin_without(each) for each in witnesses])

    def _alike(self, own: NDArray[np.float64], witnesses: NDArray[np.float64]) -> NDArray[np.bool]:
        return own < np.quantile(witnesses, 1 - _LIKENESS[self._label])


def _errors(leanings: NDArray[np.float64]) -> float:
    """A witness on the line counts as half an error, and one that is far from it as none."""
    return round(float(np.sum(0.5 + 0.5 * np.tanh(leanings / 4))), 1)


def _resting_on(ledger: Ledger, suspect: Selection, label: Label) -> list[tuple[Lesson, list[str]]]:
    """The lessons that only these votes hold up, each with its voters."""
    chosen = {(vote.voter, digest) for digest, vote in suspect.votes(ledger.connection)}
    found = []
    for batch in batches(sorted({digest for _, digest in chosen})):
        votes = ledger.votes(batch)
        for digest, lesson in ledger.lessons(batch).items():
            voters = [voter for voter, said in standing(votes[digest]).items() if said is label]
            if lesson.label is label and all((voter, digest) in chosen for voter in voters):
                found.append((lesson, voters))
    return found


@contextmanager
def _taken_out(counts: Counts, lessons: list[Lesson]) -> Iterator[None]:
    for lesson in lessons:
        counts.remove(lesson)
    yield
    for lesson in lessons:
        counts.add(lesson)
