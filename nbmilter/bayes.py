"""Multinomial Naive Bayes: two tables of counts, and what they say about a message.

Counts are sums of small whole weights, so taking a lesson out again is exact.
"""

import math
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from nbmilter.features import FIELD_SHIFT, Features, Field
from nbmilter.labels import Label

SLOTS = 1 << 22
ALPHA = 6.0
DAMPING = 20.0
HEAVY, LIGHT = 20, 1
SAFE_MARGIN = 5.0

Floats = NDArray[np.float32]
Number = TypeVar("Number", float, NDArray[np.float32], NDArray[np.float64])

_COLUMN = {Label.HAM: 0, Label.SPAM: 1}
_FIELD_STARTS = np.arange(len(Field), dtype=np.uint32) << FIELD_SHIFT


class Lesson(NamedTuple):
    label: Label
    weight: int
    features: Features


def smoothed(count: Number, total: float, alpha: float, vocabulary: int) -> Number:
    """P(feature | label), with additive smoothing."""
    return (count + alpha) / (total + alpha * vocabulary)


class Counts:
    """`table` has a row for each slot: its weight in ham and its weight in spam.

    `totals` are the sums of the weights of all features, and `lessons` the numbers of lessons.
    """

    def __init__(
        self,
        table: Floats | None = None,
        totals: dict[Label, int] | None = None,
        lessons: dict[Label, int] | None = None,
    ) -> None:
        self.table = np.zeros((SLOTS, 2), np.float32) if table is None else table
        self.totals = dict(totals or dict.fromkeys(Label, 0))
        self.lessons = dict(lessons or dict.fromkeys(Label, 0))

    def teach(self, label: Label, features: Features) -> Lesson:
        """Add a new lesson. It weighs more the nearer the model came to getting it wrong."""
        margin = self.margin(features) * (1 if label is Label.SPAM else -1)
        lesson = Lesson(label, HEAVY if margin < SAFE_MARGIN else LIGHT, features)
        self.add(lesson)
        return lesson

    def add(self, lesson: Lesson, times: int = 1) -> None:
        label, weight, features = lesson
        cells, flat = _slots(features) * 2 + _COLUMN[label], self.table.reshape(-1)
        flat[cells] = flat.take(cells) + times * weight
        self.totals[label] += times * weight * len(features)
        self.lessons[label] += times

    def remove(self, lesson: Lesson) -> None:
        self.add(lesson, times=-1)

    def of(self, features: Features) -> Floats:
        """The ham and spam count of each feature."""
        return self.table.take(_slots(features), axis=0)

    def margin(self, features: Features) -> float:
        """Above zero leans to spam, and below it to ham."""
        return _margin(features, _evidence(self.of(features), self.totals))

    def margin_without(self, lesson: Lesson) -> float:
        """The margin that a lesson would get if its own counts were taken out."""
        label, weight, features = lesson
        counts = self.of(features)
        counts[:, _COLUMN[label]] -= weight
        totals = self.totals | {label: self.totals[label] - weight * len(features)}
        return _margin(features, _evidence(counts, totals))

    def shares(self, features: Features) -> Floats:
        """What each feature adds to the margin."""
        evidence = _evidence(self.of(features), self.totals)
        strength, fields = np.abs(evidence), features >> FIELD_SHIFT
        shares: Floats = evidence * strength / (np.bincount(fields, strength)[fields] + DAMPING)
        return shares


def _slots(features: Features) -> NDArray[np.intp]:
    return ((features ^ features >> 22) & (SLOTS - 1)).astype(np.intp)


def _evidence(counts: Floats, totals: dict[Label, int]) -> Floats:
    """The log-likelihood ratio of each feature."""
    spam = smoothed(counts[:, 1], totals[Label.SPAM], ALPHA, SLOTS)
    spam /= smoothed(counts[:, 0], totals[Label.HAM], ALPHA, SLOTS)
    return np.log(spam, out=spam)


def _margin(features: Features, evidence: Floats) -> float:
    """Sum over the fields the mean of their evidence, in which strong evidence counts for more.

    The textbook sums all the evidence, and then the longest field decides alone.
    """
    starts = features.searchsorted(_FIELD_STARTS)
    strength = np.abs(evidence)
    starts = np.unique(starts[starts < len(features)])
    if not len(starts):
        return 0.0
    leaning = np.add.reduceat(evidence * strength, starts)
    return math.fsum((leaning / (np.add.reduceat(strength, starts) + DAMPING)).tolist())
