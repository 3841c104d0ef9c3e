"""The model that serves mail: the product's own features and `fit`.

It scores from the first message on, whatever the minimum of lessons, and knows no lists or rules.
"""

from functools import cache

import numpy as np

from nbmilter.classifier import features
from nbmilter.classifier.fit import Lesson, fit, teach
from nbmilter.config.settings import Thresholds
from nbmilter.evaluation.corpus import Messages, Texts
from nbmilter.evaluation.measures import Flags, Floats, Integers
from nbmilter.evaluation.models import base
from nbmilter.labels import Label

SURVEYED = 2000  # lessons searched for the strongest features
RARE = 0.005  # a share of those lessons

_LABELS = {False: Label.HAM, True: Label.SPAM}


class MailModel(base.Model):
    def __init__(self, content: Messages | Texts, thresholds: Thresholds) -> None:
        self.threshold, self._reject = thresholds.spam, thresholds.reject
        self._content, self._examples = content, content.examples
        self._probabilities = np.zeros(len(self._examples))

    def train(self, positions: Integers, is_spam: Flags) -> None:
        examples = [self._examples[position] for position in positions]
        lessons = [
            Lesson(x.copy, _LABELS[y]) for x, y in zip(examples, is_spam.tolist(), strict=True)
        ]
        known = {example.copy.key: example.features for example in examples}
        self._model = fit(lessons, lambda keys: map(known.__getitem__, keys))
        self._taught = positions.tolist()

    def score(self, positions: Integers) -> Floats:
        return np.array([self._score(position) for position in positions])

    def online(self, is_spam: Flags) -> Floats:
        """It cannot afford a fit after every message, so in between it only adds each lesson."""
        scores, next_fit = [], 0
        for position, label in enumerate(is_spam.tolist()):
            if position == next_fit:
                self.train(np.arange(position), is_spam[:position])
                next_fit += max(position // 2, 20)
            scores.append(self._score(position))
            teach(self._model.counts, _LABELS[label], self._examples[position].features)
            self._taught.append(position)
        return np.array(scores)

    def thresholds(self) -> dict[str, float]:
        return super().thresholds() | ({} if self._reject is None else {"reject": self._reject})

    def flags(self, scores: Floats, threshold: float) -> Flags:
        return scores >= threshold

    def probability(self, positions: Integers, scores: Floats) -> Floats:
        return self._probabilities[positions]  # by the calibration of its time

    def strongest(self) -> list[base.Feature]:
        """A hash cannot be read, so each is spelt as the word that it is in, in some message."""
        surveyed = self._taught[:: len(self._taught) // SURVEYED + 1]
        found = [self._examples[position].features for position in surveyed]
        owners = np.repeat(surveyed, [len(each) for each in found])
        hashes, first, seen = np.unique(
            np.concatenate(found), return_index=True, return_counts=True
        )
        # A rare feature looks strong only when it shares its slot with a common one.
        common = seen > len(surveyed) * RARE
        hashes, first = hashes[common], first[common]
        evidence = self._model.counts.evidence(hashes).astype(float)

        @cache
        def spellings_in(position: int) -> dict[int, features.Spelling]:
            return features.spellings(self._content.message(position))

        def describe(index: int) -> base.Feature:
            feature = int(hashes[index])
            spelling = spellings_in(int(owners[first[index]]))[feature]
            field = features.Field(feature >> features.FIELD_SHIFT).name.lower()
            ham, spam = self._model.counts.of(hashes[index : index + 1])[0].tolist()
            name = f"{field}: “{spelling.within or spelling.text}”"
            return base.Feature(name, evidence[index], ham, spam)

        return base.extremes(evidence, describe)

    def _score(self, position: int) -> float:
        score, self._probabilities[position] = self._model.rate(self._examples[position].features)
        return score
