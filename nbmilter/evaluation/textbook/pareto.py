"""Naive Bayes with Bernoulli and Pareto columns, for tables of numbers such as Spambase.

A column that never falls below 1 is Pareto, with density `theta * x ** -(theta + 1)`. Any other is
Bernoulli on "greater than zero". Every parameter is a maximum-likelihood estimate for one label.
"""

import numpy as np

from nbmilter.evaluation.corpus import Numbers
from nbmilter.evaluation.measures import Flags, Floats, Integers
from nbmilter.evaluation.models import base


class BernoulliPareto(base.Model):
    def __init__(self, table: Numbers, options: base.Options) -> None:
        is_pareto = (table.values >= 1).all(axis=0)
        self.bernoulli_columns = np.flatnonzero(~is_pareto)
        self._names = [table.columns[column] for column in self.bernoulli_columns]
        self._present = table.values[:, ~is_pareto] > 0
        self._logs = np.log(table.values[:, is_pareto])
        self._prior = options.prior

    def train(self, positions: Integers, is_spam: Flags) -> None:
        labels = positions[~is_spam], positions[is_spam]
        log_sums = np.array([self._logs[rows].sum(axis=0) for rows in labels])
        if not (log_sums.all() and all(map(len, labels))):
            raise base.CannotFit("each label needs a value above 1 in every Pareto column")
        self._messages = np.array([len(rows) for rows in labels])
        self._counts = np.array([self._present[rows].sum(axis=0) for rows in labels])
        self.bernoulli: Floats = self._counts / self._messages[:, None]
        self.theta: Floats = self._messages[:, None] / log_sums

    def score(self, positions: Integers) -> Floats:
        present, logs = self._present[positions, None], self._logs[positions, None]
        bernoulli = base.log(np.where(present, self.bernoulli, 1 - self.bernoulli))
        pareto = np.log(self.theta) - (self.theta + 1) * logs
        priors = base.log_priors(self._messages, self._prior)
        return base.log_odds(*(bernoulli.sum(axis=2) + pareto.sum(axis=2) + priors).T)

    def strongest(self) -> list[base.Feature]:
        evidence = base.log_odds(*base.log(self.bernoulli))
        return base.extremes(
            evidence,
            lambda i: base.Feature(f"column {self._names[i]}", evidence[i], *self._counts[:, i]),
        )
