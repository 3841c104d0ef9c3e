"""Multinomial Naive Bayes: two tables of counts, and what they say about a message.

Counts are sums of small whole weights, so taking a lesson out again is exact.
"""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from nbmilter.classifier.features import FIELD_SHIFT, Features, Field
from nbmilter.labels import Label

SLOTS = 1 << 22
ALPHA = 10.0  # a quarter of a heavy lesson
DAMPING = 30.0  # keeps a field with little evidence from speaking loudly

HEAVY, UNSURE, LIGHT = 40, 10, 1
SAFE_MARGIN = 8.0
SUSPECT_MARGIN = -6.0

Floats = NDArray[np.float32]
Number = TypeVar("Number", float, NDArray[np.float32], NDArray[np.float64])

_SPARE_BITS, _SLOT_MASK = np.array(6, np.uint32), np.array(SLOTS - 1, np.uint32)
_COLUMN = {Label.HAM: 0, Label.SPAM: 1}
_FIELD_STARTS = np.arange(len(Field), dtype=np.uint32) << FIELD_SHIFT
# Newsletters are built much as spam is, so how a message is built counts for less.
_FIELD_WEIGHTS = [0.5 if field is Field.STRUCTURE else 1.0 for field in Field]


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
        """Add a new lesson, and return it with the weight that it keeps for good."""
        lesson = Lesson(label, self._weigh(label, features), features)
        self.add(lesson)
        return lesson

    def _weigh(self, label: Label, features: Features) -> int:
        """What the model already gets right teaches it little."""
        is_spam = label is Label.SPAM
        if not self.lessons[Label.HAM if is_spam else Label.SPAM]:
            return UNSURE  # knowing one label alone, it would find everything easy
        margin = self.margin(features) * (1 if is_spam else -1)
        if margin < SUSPECT_MARGIN:
            return UNSURE  # this far out, the label is more often wrong than the model
        return HEAVY if margin < SAFE_MARGIN else LIGHT

    def add(self, lesson: Lesson, times: int = 1) -> None:
        label, weight, features = lesson
        cells = (_slots(features) * 2 + _COLUMN[label]).astype(np.intp)
        self.table.reshape(-1)[cells] += times * weight
        self.totals[label] += times * weight * len(features)
        self.lessons[label] += times

    def remove(self, lesson: Lesson) -> None:
        self.add(lesson, times=-1)

    def of(self, features: Features) -> Floats:
        """The ham and spam count of each feature."""
        return self.table.take(_slots(features), axis=0)

    def evidence(self, features: Features) -> Floats:
        """Above zero, a feature speaks for spam."""
        return _evidence(self.of(features), self.totals)

    def margin(self, features: Features) -> float:
        """Above zero leans to spam, and below it to ham."""
        return _margin(features, self.evidence(features))

    def margin_without(self, lesson: Lesson) -> float:
        """The margin that a lesson would get if its own counts were taken out."""
        label, weight, features = lesson
        counts = self.of(features)
        counts[:, _COLUMN[label]] -= weight
        totals = self.totals | {label: self.totals[label] - weight * len(features)}
        return _margin(features, _evidence(counts, totals))

    def shares(self, features: Features) -> Floats:
        """What each feature adds to the margin."""
        evidence = self.evidence(features)
        strength, fields = evidence * evidence, features >> FIELD_SHIFT
        scale = _FIELD_WEIGHTS / (np.bincount(fields, strength, len(Field)) + DAMPING)
        shares: Floats = evidence * strength * scale[fields]
        return shares


def _slots(features: Features) -> Features:
    """The top 22 bits of each hash."""
    return features >> _SPARE_BITS & _SLOT_MASK


def _evidence(counts: Floats, totals: dict[Label, int]) -> Floats:
    """The log-likelihood ratio of each feature."""
    ratio: Floats = smoothed(counts[:, 1], totals[Label.SPAM], ALPHA, SLOTS)
    ratio /= smoothed(counts[:, 0], totals[Label.HAM], ALPHA, SLOTS)
    return np.log(ratio, ratio)


def _margin(features: Features, evidence: Floats) -> float:
    """Sum over the fields the mean of their evidence, in which strong evidence counts for more.

    The textbook sums all the evidence, and then the longest field decides alone.
    """
    starts = features.searchsorted(_FIELD_STARTS).tolist()
    # An empty field starts where the next one does, and so drops out.
    fields = dict(zip(starts, _FIELD_WEIGHTS, strict=True))
    fields.pop(len(features), None)
    runs = np.array(list(fields), np.intp)
    strength = evidence * evidence
    leanings = np.add.reduceat(evidence * strength, runs).tolist()
    strengths = np.add.reduceat(strength, runs).tolist()
    margin = 0.0
    for weight, leaning, total in zip(fields.values(), leanings, strengths, strict=True):
        margin += weight * leaning / (total + DAMPING)
    return margin
