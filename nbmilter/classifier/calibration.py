"""From the model's margin to a score and a probability, fitted on the site's own lessons.

A model is sure of all that it was taught, so each lesson is tried with its own counts taken out.
The result depends on the lessons alone, and not on how the ledger came to hold them.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbmilter.classifier.bayes import Counts, Lesson
from nbmilter.labels import Label

SAMPLE = 400  # `fit` should be given this many of each label, the most recently taught

_SPAM_SCORE = 5.0
_POINTS_PER_MARGIN = 1.8
_USUAL_THRESHOLD = 3.6  # the margin that scores 5 where ham is far from spam
_FAR_HAM = -9.5  # which it is while three quarters of it have a margin below this
_CAUTION = 0.8  # how fast the threshold rises as ham comes closer
_CLEARANCE = 2.0  # above the worst ham
_SURE = 6.0  # above the margin at which spam is as likely as ham
_TEMPERING = 0.85  # new mail is less like the lessons than they are like each other

Margins = NDArray[np.float64]  # sorted


class Calibration(NamedTuple):
    threshold: float = _USUAL_THRESHOLD  # the margin that scores 5
    even: float = 0.0  # the margin at which spam is as likely as ham
    steepness: float = 1.0  # log odds per unit of margin

    def score(self, margin: float) -> float:
        return _SPAM_SCORE + _POINTS_PER_MARGIN * (margin - self.threshold)

    def probability(self, score: float) -> float:
        margin = self.threshold + (score - _SPAM_SCORE) / _POINTS_PER_MARGIN
        return 0.5 + 0.5 * math.tanh(self.steepness * (margin - self.even) / 2)


def fit(counts: Counts, lessons: Iterable[Lesson]) -> Calibration:
    margins: dict[Label, list[float]] = {label: [] for label in Label}
    for lesson in lessons:
        margins[lesson.label].append(counts.margin_without(lesson))
    ham, spam = np.sort(margins[Label.HAM]), np.sort(margins[Label.SPAM])
    if not len(ham) or not len(spam):
        return Calibration()
    even, steepness = _logistic_fit(ham, spam)
    steepness *= _TEMPERING
    prior = math.log(counts.lessons[Label.SPAM] / counts.lessons[Label.HAM])
    return Calibration(_threshold(ham, spam, even), even - prior / steepness, steepness)


def is_due(lessons: int, lessons_at_last_fit: int) -> bool:
    """Whether a replay, which cannot afford a fit after every lesson, should fit again."""
    return lessons - lessons_at_last_fit >= min(max(lessons_at_last_fit // 4, 20), 1000)


def _threshold(ham: Margins, spam: Margins, even: float) -> float:
    """It follows the ham. Lessons of spam are mostly what was missed, and would drag it down."""
    # A quartile, unlike the tail, is not thrown by a few wrong labels.
    cautious = _USUAL_THRESHOLD + _CAUTION * (ham[len(ham) * 3 // 4] - _FAR_HAM)
    # Where few fields tell the labels apart, margins are small, and caution would catch nothing.
    clear = ham[-1] + _CLEARANCE
    usual = max(_USUAL_THRESHOLD, min(cautious, max(clear, spam[len(spam) // 10])))
    # Lopsided lessons can shift every margin down. Follow them only as far as all ham stays clear.
    return float(min(usual, max(clear, even + _SURE)))


def _logistic_fit(ham: Margins, spam: Margins) -> tuple[float, float]:
    """The posterior mean of a logistic curve's middle and steepness, for equally likely labels.

    A grid always has an answer, even where the labels do not overlap at all. One label in a
    hundred is allowed to be wrong.
    """
    edges = np.arange(-20.25, 20.5, 0.5)
    even = np.arange(-10, 10.1, 0.25)[:, None]
    steepness = np.geomspace(0.3, 3, 13)
    log_odds = steepness[:, None] * (edges[1:] - 0.25 - even[:, None])
    is_spam = 0.01 + 0.98 / (1 + np.exp(-log_odds))
    belief = -0.5 * (even / 2) ** 2 - 0.5 * (np.log(steepness) / 0.4) ** 2
    for margins, chance in ((ham, 1 - is_spam), (spam, is_spam)):
        shares = np.histogram(margins.clip(-20, 20), edges)[0] / len(margins)
        belief += min(len(ham), len(spam)) * (np.log(chance) * shares).sum(axis=-1)
    weights = np.exp(belief - belief.max())
    weights /= weights.sum()
    return float((weights * even).sum()), float((weights * steepness).sum())
