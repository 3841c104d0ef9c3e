"""The model that serves mail: the product's own features, teaching rule and calibration.

It scores from the first message on, whatever the minimum of lessons, and knows no lists or rules.
"""

from collections import deque

import numpy as np

from nbmilter.classifier import calibration, features
from nbmilter.classifier.bayes import Counts, Lesson
from nbmilter.classifier.model import Model
from nbmilter.config.settings import Thresholds
from nbmilter.evaluation.corpus import Messages, Texts
from nbmilter.evaluation.measures import Flags, Floats, Integers
from nbmilter.evaluation.models import base
from nbmilter.labels import Label

SURVEYED = 2000  # lessons searched for the strongest features
RARE = 0.005  # a share of those lessons


class MailModel(base.Model):
    def __init__(self, content: Messages | Texts, thresholds: Thresholds) -> None:
        self.threshold, self._reject = thresholds.spam, thresholds.reject
        self._content, self._examples = content, content.examples
        self._probabilities = np.zeros(len(self._examples))

    def train(self, positions: Integers, is_spam: Flags) -> None:
        self._reset()
        for position, label in zip(positions, is_spam, strict=True):
            self._teach(position, label)
        self._calibrate()

    def score(self, positions: Integers) -> Floats:
        return np.array([self._score(position) for position in positions])

    def online(self, is_spam: Flags) -> Floats:
        self._reset()
        scores, fitted_at = [], 0
        for position, label in enumerate(is_spam):
            if calibration.is_due(position, fitted_at):
                self._calibrate()
                fitted_at = position
            scores.append(self._score(position))
            self._teach(position, label)
        return np.array(scores)

    def thresholds(self) -> dict[str, float]:
        return super().thresholds() | ({} if self._reject is None else {"reject": self._reject})

    def flags(self, scores: Floats, threshold: float) -> Flags:
        return scores >= threshold

    def probability(self, positions: Integers, scores: Floats) -> Floats:
        return self._probabilities[positions]  # by the calibration of its time

    def strongest(self) -> list[base.Feature]:
        """A hash cannot be read, so each is spelt from a message that holds it."""
        surveyed = self._taught[:: len(self._taught) // SURVEYED + 1]
        found = [self._examples[position].features for position in surveyed]
        owners = np.repeat(surveyed, [len(each) for each in found])
        hashes, first, seen = np.unique(
            np.concatenate(found), return_index=True, return_counts=True
        )
        # A rare feature looks strong only when it shares its slot with a common one.
        common = seen > len(surveyed) * RARE
        hashes, first = hashes[common], first[common]
        evidence = self._counts.evidence(hashes).astype(float)

        def describe(index: int) -> base.Feature:
            feature = int(hashes[index])
            text, word = features.spellings(self._content.message(owners[first[index]]))[feature]
            field = features.Field(feature >> features.FIELD_SHIFT).name.lower()
            ham, spam = self._counts.of(hashes[index : index + 1])[0].tolist()
            name = f"{field}: “{text}”" + (f" as in “{word}”" if word != text else "")
            return base.Feature(name, evidence[index], ham, spam)

        return base.extremes(evidence, describe)

    def _reset(self) -> None:
        self._counts, self._calibration = Counts(), calibration.Calibration()
        self._latest = {label: deque[Lesson](maxlen=calibration.SAMPLE) for label in Label}
        self._taught: list[int] = []

    def _teach(self, position: int, is_spam: bool) -> None:
        label = Label.SPAM if is_spam else Label.HAM
        self._latest[label].append(self._counts.teach(label, self._examples[position].features))
        self._taught.append(position)

    def _calibrate(self) -> None:
        lessons = [lesson for latest in self._latest.values() for lesson in latest]
        self._calibration = calibration.fit(self._counts, lessons)

    def _score(self, position: int) -> float:
        model = Model(self._counts, self._calibration)
        score, self._probabilities[position] = model.rate(self._examples[position].features)
        return score
