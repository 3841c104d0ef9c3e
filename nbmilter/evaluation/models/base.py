"""What a protocol asks of a model.

A model is built for one corpus and is told positions in it. It sees labels only through `train`
and `online`, so it cannot look at the true label of a message that it has yet to score.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nbmilter.errors import Error
from nbmilter.evaluation.measures import Flags, Floats, Integers

STRONGEST = 20  # features of each label in the report


class CannotFit(Error):
    """This model is no use on this corpus, though another may be."""


@dataclass(frozen=True)
class Options:
    """The choices that the textbook models leave open."""

    alpha: float = 1.0
    prior: float | None = None  # of spam; None is its share of the training messages
    words: Literal["plain", "scikit-learn"] = "plain"
    stop_words: frozenset[str] = frozenset()
    tfidf: bool = False


@dataclass(frozen=True)
class Feature:
    text: str
    evidence: float  # the log-likelihood ratio, positive for spam
    ham: float
    spam: float


class Model(ABC):
    """Scores are the log odds of spam, unless a model says otherwise."""

    threshold: float = 0.0

    @abstractmethod
    def train(self, positions: Integers, is_spam: Flags) -> None:
        """Start afresh and learn these messages."""

    @abstractmethod
    def score(self, positions: Integers) -> Floats: ...

    def online(self, is_spam: Flags) -> Floats:
        """Start afresh, and score each message of the corpus before learning it."""
        raise CannotFit("it cannot learn one message at a time")

    def thresholds(self) -> dict[str, float]:
        """By name, for the report."""
        return {"spam": self.threshold}

    def flags(self, scores: Floats, threshold: float) -> Flags:
        return scores > threshold  # a tie is uncertain, and is let through

    def probability(self, positions: Integers, scores: Floats) -> Floats:
        return np.exp(-np.logaddexp(0, -scores))

    def strongest(self) -> list[Feature]:
        """The features that speak most for each label, the strongest first."""
        return []


def log_odds(ham: Floats, spam: Floats) -> Floats:
    """From log joint probabilities. What is impossible under both labels is a tie."""
    return np.subtract(spam, ham, out=np.zeros(np.shape(ham)), where=ham != spam)


def log_priors(messages: Integers, prior: float | None) -> Floats:
    """Of ham and of spam, given how many messages of each were taught."""
    if prior is None:
        prior = messages[1] / messages.sum() if messages.any() else 0.5
    return log(np.array([1 - prior, prior]))


def log(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore"):  # without smoothing, zero is an honest answer
        return np.log(probabilities)


def extremes(evidence: Floats, describe: Callable[[int], Feature]) -> list[Feature]:
    """The strongest for ham and then for spam. Of features that read alike, only the first."""
    found: list[Feature] = []
    for strength in -evidence, evidence:
        distinct: dict[str, Feature] = {}
        for index in np.argsort(-strength, kind="stable")[: 50 * STRONGEST].tolist():
            if strength[index] <= 0 or len(distinct) == STRONGEST:
                break
            feature = describe(index)
            distinct.setdefault(feature.text, feature)
        found += distinct.values()
    return found
