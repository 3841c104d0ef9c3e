"""Multinomial Naive Bayes: two tables of counts, and what they say about a message.

Counts are sums of whole weights, so taking a lesson out again is exact.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from nbmilter.classifier.features import FIELD_SHIFT, Features, Field
from nbmilter.labels import Label

SLOTS = 1 << 22
FULL_WEIGHT = 200  # of a lesson that has much to teach
ALPHA = 10.0
DAMPING = 30.0  # keeps a field with little evidence from speaking loudly

# The fields that newsletters share with spam, or that repeat another field, count for less.
FIELD_WEIGHTS = {
    Field.RECEIVED: 1.0,
    Field.SUBJECT: 0.5,
    Field.ADDRESSES: 0.25,
    Field.HEADERS: 0.25,
    Field.STRUCTURE: 0.25,
    Field.TEXT: 1.0,
    Field.WORDS: 1.0,
    Field.BODY_WORDS: 1.0,
    Field.HEADER_ORDER: 0.25,
    Field.HEADER_WORDS: 0.5,
}

Floats = NDArray[np.float32]

_SPARE_BITS, _SLOT_MASK = np.array(6, np.uint32), np.array(SLOTS - 1, np.uint32)
_ALPHA = np.array(ALPHA, np.float32)
_COLUMN = {Label.HAM: 0, Label.SPAM: 1}
_FIELDS = len(Field)
_FIELD_STARTS = np.arange(len(Field) + 1, dtype=np.uint32) << FIELD_SHIFT


class Counts:
    """`table` has a row for each slot: its weight in ham and its weight in spam.

    `totals` are the sums of the weights of all features. A field past the last of the
    `field_weights` has no say.
    """

    def __init__(
        self,
        table: Floats | None = None,
        totals: dict[Label, int] | None = None,
        field_weights: Sequence[float] = tuple(FIELD_WEIGHTS.values()),
    ) -> None:
        self.table = np.zeros((SLOTS, 2), np.float32) if table is None else table
        self.totals = dict(totals or dict.fromkeys(Label, 0))
        self.field_weights = [*field_weights, *[0.0] * (len(Field) - len(field_weights))]
        self.ratios: Floats | None = None  # the evidence of every slot, which makes scoring quicker

    def add(self, label: Label, features: Features, weight: int) -> None:
        """A negative weight takes them out again."""
        self.table[:, _COLUMN[label]][_slots(features)] += weight
        self.totals[label] += weight * len(features)

    def teach(self, label: Label, features: Features, weigh: Callable[[float], int]) -> int:
        """`add`, with the weight for its margin towards the label, in one look at the table."""
        slots, column = _slots(features), _COLUMN[label]
        counts = self.table.take(slots, axis=0)
        if weight := weigh(label.sign * sum(self._field_margins(features, self._evidence(counts)))):
            self.table[:, column][slots] = counts[:, column] + weight
            self.totals[label] += weight * len(features)
        return weight

    def of(self, features: Features) -> Floats:
        """The ham and spam count of each feature."""
        return self.table.take(_slots(features), axis=0)

    def under(self, label: Label, features: Features) -> Floats:
        return self.of(features)[:, _COLUMN[label]]

    def evidence(self, features: Features) -> Floats:
        """The log-likelihood ratio of each feature. Above zero, it speaks for spam."""
        if self.ratios is None:
            return self._evidence(self.of(features))
        return self.ratios.take(_slots(features))

    def all_evidence(self) -> Iterator[Floats]:
        """Of every slot, a little at a time."""
        return map(self._evidence, np.split(self.table, 64))

    def field_margins(self, features: Features) -> list[float]:
        """Above zero leans to spam, and below it to ham."""
        return self._field_margins(features, self.evidence(features))

    def shares(self, features: Features) -> Floats:
        """What each feature adds to the margin."""
        evidence = self.evidence(features)
        strength, fields = evidence * evidence, features >> FIELD_SHIFT
        scale = self.field_weights / (np.bincount(fields, strength, len(Field)) + DAMPING)
        shares: Floats = evidence * strength * scale[fields]
        return shares

    def _evidence(self, counts: Floats) -> Floats:
        """P(feature | label) is (count + ALPHA) / (total + ALPHA * SLOTS)."""
        smoothed, totals = counts + _ALPHA, self.totals
        ratio: Floats = smoothed[:, 1] / smoothed[:, 0]
        ratio *= (totals[Label.HAM] + ALPHA * SLOTS) / (totals[Label.SPAM] + ALPHA * SLOTS)
        return np.log(ratio, ratio)

    def _field_margins(self, features: Features, evidence: Floats) -> list[float]:
        """For each field the mean of its evidence, in which strong evidence counts for more.

        The textbook sums all the evidence, and then the longest field decides alone.
        """
        bounds, margins = features.searchsorted(_FIELD_STARTS).tolist(), [0.0] * _FIELDS
        filled = [field for field in range(_FIELDS) if bounds[field] < bounds[field + 1]]
        starts = np.array([bounds[field] for field in filled], np.intp)
        strength = evidence * evidence
        leanings = np.add.reduceat(evidence * strength, starts).tolist()
        strengths = np.add.reduceat(strength, starts).tolist()
        for field, leaning, total in zip(filled, leanings, strengths, strict=True):
            margins[field] = self.field_weights[field] * leaning / (total + DAMPING)
        return margins


def _slots(features: Features) -> NDArray[np.intp]:
    """The top 22 bits of each hash."""
    return (features >> _SPARE_BITS & _SLOT_MASK).astype(np.intp)
