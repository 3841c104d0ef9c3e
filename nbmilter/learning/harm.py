"""Finds the users whose votes would harm everybody else. policy.py says what then happens.

A small reference model is taught a fair share of each voter's lessons. Each user's votes are scored
with that user's own share taken out, once whole and once by their text alone, because spam can be
dressed in good mail's headers. A vote is disputed if it looks much like typical mail of the other
label. Spam that was really missed seldom does: it scores between the labels.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from nbmilter.classifier.features import TEXT_FIELDS
from nbmilter.classifier.fit import FieldMargins, Group, Lesson, Reader, Taught, spread
from nbmilter.labels import ADMINISTRATOR, Label
from nbmilter.store.votes import Vote

# The reference, in lessons of each label.
_USERS_SHARE, _ADMINISTRATORS_SHARE, _REFERENCE = 100, 500, 1000
_FEWEST_TO_JUDGE_BY = 20

_DISPUTED = 2 / 3  # of the way from the median of a vote's own label to that of the other
_TOLERATED_SHARE = 0.1
_TOLERATED_SETTLED = 5
_TOLERATED_MOVES = 9  # also the number that count for a user who is past it

_SAMPLE = 40  # votes of one kind, after which most users need no closer look
_MOST_JUDGED = 150  # users with the most votes of a kind. The others have too few to do harm.

Flags = NDArray[np.bool]


class HarmCheck:
    def __init__(self, evidence: Iterable[Vote], read: Reader) -> None:
        self._shares = _fair_shares(evidence)
        self._reference = Taught([x for share in self._shares.values() for x in share], read)
        self._distrusted: list[Lesson] = []
        self._medians = {}
        if all(self._reference.by_label.values()):
            strangers = self._reference.as_strangers(_USERS_SHARE * 2)
            self._medians = {x: np.median(_views(strangers[x]), axis=0) for x in Label}

    def held(self, votes: Iterable[Vote], label: Label) -> list[Vote]:
        """Moves are judged apart from settled mail, so that neither can hide among the other."""
        own = [v for v in votes if v.label is label and v.voter != ADMINISTRATOR]
        kinds = [v for v in own if v.is_move], [v for v in own if not v.is_move]
        batches = [batch for kind in kinds for batch in self._batches(kind)]
        first_look = self._disputed([spread(batch, _SAMPLE) for batch in batches])
        shares = [
            (disputed.mean(), batch) for disputed, batch in zip(first_look, batches, strict=True)
        ]
        held = []
        # The worst goes first, since their lessons in the reference make others look wrong too.
        for share, batch in sorted(shares, key=lambda each: -each[0]):
            if share > _TOLERATED_SHARE / 2 and self._can_judge(batch[0].voter):
                held += self._held_of(batch)
        return held

    def _batches(self, votes: Iterable[Vote]) -> list[list[Vote]]:
        """The votes of each user who has enough to do harm."""
        batches = [
            batch
            for voter, batch in _by_voter(vote for vote in votes if not vote.is_released).items()
            if len(batch) > _tolerated(batch) and self._can_judge(voter)
        ]
        return sorted(batches, key=len, reverse=True)[:_MOST_JUDGED]

    def _held_of(self, batch: list[Vote]) -> list[Vote]:
        [disputed] = self._disputed([batch])
        weights = _weights(batch)
        if weights[disputed].sum() <= max(_tolerated(batch), _TOLERATED_SHARE * weights.sum()):
            return []
        share = self._shares.get(batch[0].voter, [])
        self._distrusted += [lesson for lesson in share if lesson.label is batch[0].label]
        plausible = [
            v for v, is_bad in zip(batch, disputed, strict=True) if v.is_move and not is_bad
        ]
        spared = set(sorted(plausible, key=lambda vote: vote.copy.arrived)[-_TOLERATED_MOVES:])
        return [vote for vote in batch if vote not in spared]

    def _can_judge(self, voter: str) -> bool:
        absent = set(self._absent(voter))
        return all(
            len(lessons) - sum(x.label is label for x in absent) >= _FEWEST_TO_JUDGE_BY
            for label, lessons in self._reference.by_label.items()
        )

    def _absent(self, voter: str) -> list[Lesson]:
        return self._shares.get(voter, []) + self._distrusted

    def _disputed(self, batches: Sequence[Sequence[Vote]]) -> list[Flags]:
        groups = [
            Group(self._absent(batch[0].voter), list(map(_lesson, batch))) for batch in batches
        ]
        flags = []
        for batch, margins in zip(batches, self._reference.held_out(groups), strict=True):
            label = batch[0].label
            own, other = self._medians[label], self._medians[label.other]
            limits = own + _DISPUTED * (other - own)
            flags.append(np.min(label.sign * (_views(margins) - limits), axis=1) < 0)
        return flags


def _tolerated(batch: Sequence[Vote]) -> int:
    return _TOLERATED_MOVES if batch[0].is_move else _TOLERATED_SETTLED


def _weights(batch: Sequence[Vote]) -> NDArray[np.float64]:
    """Many issues of one odd newsletter are less alarming than as many different spams."""
    sources = [vote.copy.sender or vote.copy.digest for vote in batch]
    sent = Counter(sources)
    return np.array([sent[source] ** -0.5 for source in sources])


def _views(margins: FieldMargins) -> NDArray[np.float64]:
    """Of each lesson, the whole margin and that of the text."""
    return np.stack([margins.sum(axis=1), margins[:, TEXT_FIELDS].sum(axis=1)], axis=1)


def _fair_shares(votes: Iterable[Vote]) -> dict[str, list[Lesson]]:
    by_voter, shares = _by_voter(votes), defaultdict(list)
    for label in Label:
        offered = [
            vote
            for voter, own in by_voter.items()
            for vote in spread(
                [vote for vote in own if vote.label is label],
                _ADMINISTRATORS_SHARE if voter == ADMINISTRATOR else _USERS_SHARE,
            )
        ]
        for vote in spread(offered, _REFERENCE):
            shares[vote.voter].append(_lesson(vote))
    return dict(shares)


def _by_voter(votes: Iterable[Vote]) -> dict[str, list[Vote]]:
    """In an order that does not depend on when they were cast."""
    grouped = defaultdict(list)
    for vote in sorted(votes, key=lambda vote: (vote.voter, vote.copy.digest)):
        grouped[vote.voter].append(vote)
    return grouped


def _lesson(vote: Vote) -> Lesson:
    return Lesson(vote.copy, vote.label)
