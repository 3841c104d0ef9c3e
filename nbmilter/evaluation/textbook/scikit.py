"""scikit-learn's classifiers, on word counts, TF-IDF or a table of numbers.

The vocabulary and the TF-IDF weights come from the training messages alone.
"""

from typing import Any

import numpy as np
from scipy.special import logit
from sklearn import discriminant_analysis, linear_model, naive_bayes, neighbors
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from nbmilter.evaluation.corpus import Numbers
from nbmilter.evaluation.measures import Flags, Floats, Integers
from nbmilter.evaluation.models import base
from nbmilter.evaluation.textbook.words import words

DENSE = {"gaussian", "categorical", "lda", "qda"}
MAX_DENSE_CELLS = 100_000_000  # 800 MB, of which an estimator makes several copies
MAX_CATEGORIES = 1000


def estimator(name: str, options: base.Options, categories: int | None = None) -> Any:
    alpha = options.alpha
    prior = None if options.prior is None else [1 - options.prior, options.prior]
    return {
        "complement": naive_bayes.ComplementNB(alpha=alpha),
        "bernoulli": naive_bayes.BernoulliNB(alpha=alpha, class_prior=prior),
        "gaussian": naive_bayes.GaussianNB(priors=prior),
        "categorical": naive_bayes.CategoricalNB(
            alpha=alpha, class_prior=prior, min_categories=categories
        ),
        "lda": discriminant_analysis.LinearDiscriminantAnalysis(priors=prior),
        "qda": discriminant_analysis.QuadraticDiscriminantAnalysis(priors=prior),
        "logistic": linear_model.LogisticRegression(max_iter=10_000),
        "neighbours": neighbors.KNeighborsClassifier(),
    }[name]


class Scikit(base.Model):
    def __init__(self, name: str, content: list[str] | Numbers, options: base.Options) -> None:
        self._name, self._content = name, content
        categories = _categories(content) if name == "categorical" else None
        self._estimator = estimator(name, options, categories)
        vectoriser = TfidfVectorizer if options.tfidf else CountVectorizer
        self._vectoriser = vectoriser(analyzer=lambda text: words(text, options))

    def train(self, positions: Integers, is_spam: Flags) -> None:
        try:
            matrix = self._matrix(positions, self._vectoriser.fit_transform)
            if self._name == "qda":
                _check_covariance(matrix.shape[1], is_spam)
            self._estimator.fit(matrix, is_spam)
        except ValueError as error:
            raise _refusal(error) from error

    def score(self, positions: Integers) -> Floats:
        try:
            scores = self._log_odds(self._matrix(positions, self._vectoriser.transform))
        except ValueError as error:
            raise _refusal(error) from error
        if np.isnan(scores).any():
            raise base.CannotFit("its estimates are undefined on these messages")
        return scores

    def _log_odds(self, matrix: Any) -> Floats:
        """By the most direct route, since probabilities round to 0 or 1 and then tie."""
        if hasattr(self._estimator, "predict_joint_log_proba"):
            return base.log_odds(*self._estimator.predict_joint_log_proba(matrix).T)
        if hasattr(self._estimator, "decision_function"):
            return np.asarray(self._estimator.decision_function(matrix))
        return np.asarray(logit(self._estimator.predict_proba(matrix)[:, 1]))

    def _matrix(self, positions: Integers, vectorise: Any) -> Any:
        if isinstance(self._content, Numbers):
            return self._content.values[positions]
        matrix = vectorise([self._content[position] for position in positions])
        if self._name not in DENSE:
            return matrix
        messages, vocabulary = matrix.shape
        if messages * vocabulary > MAX_DENSE_CELLS:
            raise base.CannotFit(
                f"it needs a dense table, and {messages:,} messages by {vocabulary:,} words "
                f"is over the limit of {MAX_DENSE_CELLS:,} cells"
            )
        return (matrix > 0 if self._name == "categorical" else matrix).toarray()


def _categories(content: list[str] | Numbers) -> int:
    """A word is present or absent. Numbers must be codes: scikit-learn would truncate others."""
    if not isinstance(content, Numbers):
        return 2
    if not np.isin(content.values, np.arange(MAX_CATEGORIES)).all():
        raise base.CannotFit(f"its categories must be whole numbers from 0 to {MAX_CATEGORIES - 1}")
    return int(content.values.max()) + 1


def _check_covariance(columns: int, is_spam: Flags) -> None:
    """scikit-learn refuses this too, but only after a long decomposition."""
    fewest = np.bincount(is_spam, minlength=2).min()
    if fewest <= columns:
        raise base.CannotFit(
            f"the covariance of {columns:,} features over {fewest:,} messages is singular"
        )


def _refusal(error: ValueError) -> base.CannotFit:
    """Only the first sentence: the rest is advice on parameters that are not ours."""
    return base.CannotFit(str(error).splitlines()[0].split(". ")[0])
