"""Finds the users whose votes would harm everybody else. policy.py says what then happens.

A small reference model is taught a fair share of each other voter's lessons. It scores a user's
votes, once whole and once by their text alone, because spam can be dressed in good mail's headers.
A vote is disputed if it looks much like typical mail of the other label. Spam that was really
missed seldom does: it scores between the labels.

A model for each user would cost too much. So a first look takes each user's share out of one model
of everybody. That overstates what the others lack, and serves only to find the suspects.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from nbmilter.classifier.calibration import FieldMargins
from nbmilter.classifier.features import TEXT_FIELDS
from nbmilter.classifier.fit import Group, Lesson, Reader, Taught, spread
from nbmilter.labels import ADMINISTRATOR, Label
from nbmilter.store.votes import Vote

# The reference, in lessons of each label.
_USERS_SHARE, _ADMINISTRATORS_SHARE, _REFERENCE = 100, 500, 1000
_FEWEST_TO_JUDGE_BY = 20

_DISPUTED = 2 / 3  # of the way from the median of a vote's own label to that of the other
_TOLERATED_SHARE = 0.1
# A small reference disputes more honest votes. Its share of those falls as its lessons grow.
_SMALL_REFERENCE, _SMALL_REFERENCES_SHARE = (100, 300), (0.3, _TOLERATED_SHARE)
_TOLERATED_SETTLED = 5
_TOLERATED_MOVES = 9  # also the number that count for a user who is past it

_SAMPLE = 40  # votes of one kind, after which most users need no closer look
_MOST_JUDGED = 150  # users with the most votes of a kind. The others have too few to do harm.
_MOST_SUSPECTS = 20

Flags = NDArray[np.bool]


class HarmCheck:
    def __init__(self, evidence: Iterable[Vote], read: Reader) -> None:
        self._shares, self._read = _fair_shares(evidence), read
        self._everybody = _Reference([x for share in self._shares.values() for x in share], read)

    def held(self, votes: Iterable[Vote], label: Label) -> list[Vote]:
        """Moves are judged apart from settled mail, so that neither can hide among the other."""
        own = [
            v for v in votes if v.label is label and v.voter != ADMINISTRATOR and not v.is_released
        ]
        batches = _batches(v for v in own if v.is_move) + _batches(v for v in own if not v.is_move)
        samples = [
            Group(self._shares.get(b[0].voter, []), _lessons(spread(b, _SAMPLE))) for b in batches
        ]
        suspects = [
            (share, batch)
            for disputed, batch in zip(self._everybody.disputed(samples), batches, strict=True)
            if (share := disputed.mean()) > max(_TOLERATED_SHARE, _tolerated(batch) / len(batch))
        ]
        # The worst goes first, since their lessons in the reference make others look wrong too.
        suspects.sort(key=lambda each: -each[0])
        return [vote for _, batch in suspects[:_MOST_SUSPECTS] for vote in self._judge(batch)]

    def _judge(self, batch: list[Vote]) -> list[Vote]:
        voter, label = batch[0].voter, batch[0].label
        others = [x for name, share in self._shares.items() if name != voter for x in share]
        reference, weights = _Reference(others, self._read), _weights(batch)
        [disputed] = reference.disputed([Group([], _lessons(batch))])
        share = np.interp(reference.size, _SMALL_REFERENCE, _SMALL_REFERENCES_SHARE)
        if weights[disputed].sum() <= max(_tolerated(batch), share * weights.sum()):
            return []
        self._shares[voter] = [x for x in self._shares.get(voter, []) if x.label is not label]
        plausible = [
            v for v, is_bad in zip(batch, disputed, strict=True) if v.is_move and not is_bad
        ]
        spared = set(sorted(plausible, key=lambda vote: vote.copy.arrived)[-_TOLERATED_MOVES:])
        return [vote for vote in batch if vote not in spared]


class _Reference:
    """With too few lessons of either label, it disputes nothing."""

    def __init__(self, lessons: Iterable[Lesson], read: Reader) -> None:
        self._taught, self._medians = Taught(lessons, read), {}
        self.size = min(map(len, self._taught.by_label.values()))
        if self.size >= _FEWEST_TO_JUDGE_BY:
            strangers = self._taught.as_strangers(_USERS_SHARE)
            self._medians = {label: np.median(_views(strangers[label]), axis=0) for label in Label}

    def disputed(self, groups: Sequence[Group]) -> list[Flags]:
        if not self._medians:
            return [np.zeros(len(group.scored), bool) for group in groups]
        flags = []
        for group, margins in zip(groups, self._taught.held_out(groups), strict=True):
            label = group.scored[0].label
            own, other = self._medians[label], self._medians[label.other]
            limits = own + _DISPUTED * (other - own)
            flags.append(np.min(label.sign * (_views(margins) - limits), axis=1) < 0)
        return flags


def _batches(votes: Iterable[Vote]) -> list[list[Vote]]:
    """The votes of each user who has enough to do harm."""
    batches = [batch for batch in _by_voter(votes).values() if len(batch) > _tolerated(batch)]
    return sorted(batches, key=len, reverse=True)[:_MOST_JUDGED]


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
    by_voter = _by_voter(votes)
    shares: defaultdict[str, list[Lesson]] = defaultdict(list)
    for label in Label:
        votes_of = {name: [v for v in own if v.label is label] for name, own in by_voter.items()}
        # The busiest user gives no more than the next, so that two others can outvote them.
        runner_up = sorted([0, 0, *map(len, votes_of.values())])[-2]
        most = min(max(runner_up, _USERS_SHARE // 2), _USERS_SHARE)
        offered = [
            vote
            for voter, own in votes_of.items()
            for vote in spread(own, _ADMINISTRATORS_SHARE if voter == ADMINISTRATOR else most)
        ]
        for vote in spread(offered, _REFERENCE):
            shares[vote.voter] += _lessons([vote])
    return dict(shares)


def _by_voter(votes: Iterable[Vote]) -> dict[str, list[Vote]]:
    """In an order that does not depend on when they were cast."""
    grouped = defaultdict(list)
    for vote in sorted(votes, key=lambda vote: (vote.voter, vote.copy.digest)):
        grouped[vote.voter].append(vote)
    return grouped


def _lessons(votes: Iterable[Vote]) -> list[Lesson]:
    return [Lesson(vote.copy, vote.label) for vote in votes]
