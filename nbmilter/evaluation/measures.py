"""The figures that describe a run of scores.

Every function takes arrays in the same order, in which `is_spam` is the true label and a higher
score means more like spam. A figure that the messages cannot define is None, never a guess.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

RESAMPLES = 1000
HAM_PER_LOSS = 1000  # 0.1% of ham


@dataclass(frozen=True)
class Confusion:
    ham_kept: int
    ham_flagged: int
    spam_missed: int
    spam_caught: int


@dataclass(frozen=True)
class Figures:
    """Shares are percentages."""

    messages: int
    confusion: Confusion
    accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    one_minus_roca: float | None
    one_minus_roca_interval: tuple[float, float] | None
    spam_missed_at_ham_loss: float | None


def measure(is_spam: Flags, scores: Floats, flagged: Flags, seed: int) -> Figures:
    counts = confusion(is_spam, flagged)
    caught, errors = counts.spam_caught, counts.ham_flagged + counts.spam_missed
    ranked = has_both_labels(is_spam)
    return Figures(
        messages=len(is_spam),
        confusion=counts,
        accuracy=percent(len(is_spam) - errors, len(is_spam)),
        precision=percent(caught, caught + counts.ham_flagged),
        recall=percent(caught, caught + counts.spam_missed),
        f1=percent(2 * caught, 2 * caught + errors),
        one_minus_roca=one_minus_roca(is_spam, scores) if ranked else None,
        one_minus_roca_interval=roca_interval(is_spam, scores, seed) if ranked else None,
        spam_missed_at_ham_loss=spam_missed_at_ham_loss(is_spam, scores) if ranked else None,
    )


def has_both_labels(is_spam: Flags) -> bool:
    return bool(is_spam.any() and not is_spam.all())


def percent(part: float, whole: float) -> float | None:
    return 100 * part / whole if whole else None


def confusion(is_spam: Flags, flagged: Flags) -> Confusion:
    return Confusion(*np.bincount(2 * is_spam + flagged, minlength=4).tolist())


def one_minus_roca(is_spam: Flags, scores: Floats) -> float:
    """The percentage of ham and spam pairs in which the ham scores higher. A tie counts half."""
    return _misranked(*_ladder(is_spam, scores))


def roca_interval(is_spam: Flags, scores: Floats, seed: int) -> tuple[float, float]:
    """The middle 95% of (1-ROCA)% when each label's messages are drawn again with replacement."""
    random = np.random.default_rng(seed)
    ladder = _ladder(is_spam, scores)
    ham, spam = ((counts.sum(), counts / counts.sum()) for counts in ladder)
    figures = [
        _misranked(random.multinomial(*ham), random.multinomial(*spam)) for _ in range(RESAMPLES)
    ]
    low, high = np.percentile(figures, [2.5, 97.5]).tolist()
    return low, high


def spam_missed_at_ham_loss(is_spam: Flags, scores: Floats) -> float:
    """The percentage of spam missed by the lowest threshold that flags at most 0.1% of ham."""
    ham = np.sort(scores[~is_spam])
    highest_kept = ham[-1 - len(ham) // HAM_PER_LOSS]
    return 100 * float(np.mean(scores[is_spam] <= highest_kept))


def roc_curve(is_spam: Flags, scores: Floats) -> tuple[Floats, Floats]:
    """The shares of ham flagged and of spam missed as the threshold rises."""
    ham, spam = (np.append(0, c.cumsum()) / c.sum() for c in _ladder(is_spam, scores))
    return 1 - ham, spam


def _ladder(is_spam: Flags, scores: Floats) -> tuple[Integers, Integers]:
    """How much ham and spam stands on each rung, from the lowest score up.

    Neighbouring scores of one label share a rung. That changes no pair's order, and leaves a good
    filter few rungs to resample.
    """
    distinct, rank = np.unique(scores, return_inverse=True)
    ham = np.bincount(rank[~is_spam], minlength=len(distinct))
    spam = np.bincount(rank[is_spam], minlength=len(distinct))
    side = np.sign(spam) - np.sign(ham)
    starts = np.flatnonzero((side == 0) | (np.diff(side, prepend=0) != 0))
    return np.add.reduceat(ham, starts), np.add.reduceat(spam, starts)


def _misranked(ham: Integers, spam: Integers) -> float:
    spam_below = spam.cumsum() - spam / 2
    return float(100 * (ham * spam_below).sum() / (ham.sum() * spam.sum()))
