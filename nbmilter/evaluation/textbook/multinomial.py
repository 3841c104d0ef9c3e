"""Multinomial Naive Bayes on word counts, exactly as it is taught.

Repeats count, words outside the training vocabulary are ignored, and nothing is normalised or
weighted. Only the smoothing is shared with the mail model.
"""

import numpy as np

from nbmilter.evaluation.measures import Flags, Floats, Integers
from nbmilter.evaluation.models import base
from nbmilter.evaluation.textbook.words import words


class Textbook(base.Model):
    def __init__(self, texts: list[str], options: base.Options) -> None:
        self._options = options
        self._ids: dict[str, int] = {}
        self._documents = [self._encode(text) for text in texts]
        self._reset()

    def train(self, positions: Integers, is_spam: Flags) -> None:
        self._reset()
        for position, label in zip(positions, is_spam, strict=True):
            self._teach(position, int(label))

    def score(self, positions: Integers) -> Floats:
        return base.log_odds(*np.array([self.log_joint(position) for position in positions]).T)

    def online(self, is_spam: Flags) -> Floats:
        self._reset()
        joints = []
        for position, label in enumerate(is_spam):
            joints.append(self.log_joint(position))
            self._teach(position, int(label))
        return base.log_odds(*np.array(joints).T)

    def log_joint(self, position: int) -> Floats:
        """The logarithms of P(message, ham) and P(message, spam)."""
        document = self._documents[position]
        likelihoods = self._log_likelihoods(document[self._known[document]])
        joint: Floats = likelihoods.sum(axis=1)
        return joint + base.log_priors(self._messages, self._options.prior)

    def strongest(self) -> list[base.Feature]:
        known, names = np.flatnonzero(self._known), list(self._ids)
        evidence = base.log_odds(*self._log_likelihoods(known))
        return base.extremes(
            evidence,
            lambda i: base.Feature(names[known[i]], evidence[i], *self._counts[:, known[i]]),
        )

    def _encode(self, text: str) -> Integers:
        ids = [self._ids.setdefault(word, len(self._ids)) for word in words(text, self._options)]
        return np.array(ids, dtype=np.int64)

    def _reset(self) -> None:
        self._counts = np.zeros((2, len(self._ids)))
        self._known = np.zeros(len(self._ids), dtype=bool)
        self._messages = np.zeros(2, dtype=np.int64)
        self.totals = np.zeros(2)
        self.vocabulary = 0

    def _teach(self, position: int, label: int) -> None:
        document = self._documents[position]
        np.add.at(self._counts[label], document, 1)
        self._messages[label] += 1
        self.totals[label] += len(document)
        self.vocabulary += len(set(document[~self._known[document]].tolist()))
        self._known[document] = True

    def _log_likelihoods(self, ids: Integers) -> Floats:
        """A row for each label. Without smoothing, a label that has no words yet explains none."""
        alpha = self._options.alpha
        rows = [
            (counts[ids] + alpha) / (total + alpha * self.vocabulary or 1)
            for counts, total in zip(self._counts, self.totals, strict=True)
        ]
        return base.log(np.array(rows))
