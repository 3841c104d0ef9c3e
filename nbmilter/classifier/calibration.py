"""From the model's margin to a score and a probability, fitted on the site's own lessons.

The aim is to flag one good message in a thousand, of mail that the model has not seen. A site
has too few lessons to count so rare a thing, and its highest-scoring ham is mostly wrong labels.
So we count the ham that scores midway between the labels. There is more of that, and spam labelled
as ham scores well above it. From there on, each unit of margin makes ham about e times rarer.

Lessons can only speak for the kinds of mail that the site has met, so the threshold has a floor.
The floor is high while all the ham is from a few places. It is also high if nearly all spam scores
above it anyway, since caution then costs nothing.

A spammer can put any amount of innocent text in a message, and hide it in endless ways. So the body
can vouch for a message only so far: headers that are spam beyond doubt make it spam. That doubt is
measured on the ham whose body speaks for it, and is large while the model is young.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbmilter.classifier.features import BODY_FIELDS

AIM = 0.001  # the share of ham that is flagged
SPAM_SCORE = 5.0
POINTS_PER_MARGIN = 1.8

_CLOSE = (-1.0, 3.0)  # around the margin at which spam is as likely as ham
_UNMET = 3  # close ham that we take to be missing from any sample
_SPARE_SPAM = 0.01
_HAM_ORIGINS = (20, 35)  # lists and domains, over which the floor comes down
_FLOORS = (1.5, 5.0)  # mail of which the model knows nothing has a margin near 0
_LESSONS = (1000, 4000)  # over which the floor of the headers' threshold comes down
_HEADER_FLOORS = (7.0, 1.75)
_TEMPERING = 0.85  # new mail is less like the lessons than they are like each other

Margins = NDArray[np.float64]
FieldMargins = NDArray[np.float64]  # a row for each lesson, and a column for each field


class Calibration(NamedTuple):
    threshold: float = -math.log(AIM)  # the margin that scores 5
    even: float = 0.0  # the margin at which spam is as likely as ham
    steepness: float = 1.0  # log odds per unit of margin
    headers_threshold: float = (
        1e9  # the margin of the headers alone that scores 5 whatever the body
    )

    def margin(self, field_margins: Sequence[float]) -> float:
        whole = sum(field_margins)
        excess = whole - sum(field_margins[BODY_FIELDS]) - self.headers_threshold
        # It falls away twice as fast below the threshold, so that it leaves ordinary ham alone.
        return max(whole, self.threshold + excess + min(excess, 0))

    def score(self, margin: float) -> float:
        return SPAM_SCORE + POINTS_PER_MARGIN * (margin - self.threshold)

    def probability(self, score: float) -> float:
        margin = self.threshold + (score - SPAM_SCORE) / POINTS_PER_MARGIN
        return 0.5 + 0.5 * math.tanh(self.steepness * (margin - self.even) / 2)


def calibrate(
    ham_fields: FieldMargins, spam_fields: FieldMargins, lessons: tuple[int, int], ham_origins: int
) -> Calibration:
    """The margins must be those that a model without these lessons gave them.

    `lessons` is how many of ham and of spam the whole model has.
    """
    ham, spam = ham_fields.sum(axis=1), spam_fields.sum(axis=1)
    even, steepness = _logistic_fit(ham, spam)
    close = np.count_nonzero((ham > even + _CLOSE[0]) & (ham < even + _CLOSE[1]))
    share = (close + _UNMET) / (len(ham) + _UNMET)
    threshold = max(even + math.log(share / AIM), _floor(ham_origins, spam))
    steepness *= _TEMPERING
    even -= math.log(lessons[1] / lessons[0]) / steepness
    bodies = ham_fields[:, BODY_FIELDS].sum(axis=1)
    vouched = float(np.quantile(np.where(bodies < 0, ham - bodies, 0), 1 - AIM))
    while_young = float(np.interp(sum(lessons), _LESSONS, _HEADER_FLOORS))
    return Calibration(threshold, even, steepness, max(vouched, while_young, threshold / 2))


def _floor(ham_origins: int, spam: Margins) -> float:
    while_narrow = float(np.interp(ham_origins, _HAM_ORIGINS, _FLOORS[::-1]))
    return max(while_narrow, float(np.clip(np.quantile(spam, _SPARE_SPAM), *_FLOORS)))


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
