"""From the model's margin to a score and a probability, fitted on the site's own lessons."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from nbmilter.bayes import Counts, Lesson

SAMPLE = 400  # the most recently taught lessons of each label are what `fit` should be given


class Calibration(NamedTuple):
    """The score is `slope * margin + offset`."""

    slope: float = 1.0
    offset: float = 3.0
    prior: float = 0.0

    def score(self, margin: float) -> float:
        return self.slope * margin + self.offset

    def probability(self, score: float) -> float:
        return 0.5 + 0.5 * math.tanh((score - 3 + self.prior) / 2)


def fit(counts: Counts, lessons: Iterable[Lesson]) -> Calibration:
    return Calibration()


def is_due(lessons: int, lessons_at_last_fit: int) -> bool:
    """Whether a replay, which cannot afford a fit after every lesson, should fit again."""
    return lessons - lessons_at_last_fit >= min(max(lessons_at_last_fit // 4, 20), 1000)
