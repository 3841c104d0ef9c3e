"""What an administrator asked `evaluate` for, and the experiment that answers it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nbmilter.config.settings import Thresholds
from nbmilter.errors import Error
from nbmilter.evaluation import mail_corpus, protocols, trial
from nbmilter.evaluation.corpus import Corpus, Numbers
from nbmilter.evaluation.extra import MissingExtra
from nbmilter.evaluation.models import catalogue, names
from nbmilter.evaluation.models.base import CannotFit, Options
from nbmilter.evaluation.rows import read_text
from nbmilter.evaluation.tables import read_table
from nbmilter.evaluation.textbook.words import english_stop_words
from nbmilter.evaluation.trial import Experiment, Refusal, Trial
from nbmilter.mailboxes.labelled import Tally

DEFAULT_SPLIT = 0.2  # for models that cannot learn online


@dataclass(frozen=True)
class Request:
    """One field for each option of the command."""

    ham: Sequence[str]
    spam: Sequence[str]
    index: Path | None
    table: Path | None
    test: Path | None
    test_ham: Sequence[str]
    test_spam: Sequence[str]
    split: float | None
    folds: int | None
    noise: float
    seed: int
    skip: int
    models: Sequence[str]
    compare: bool
    alpha: float
    prior: str | None
    words: Literal["plain", "scikit-learn"]
    stop_words: str | None
    tfidf: bool

    def __post_init__(self) -> None:
        test_paths = self.test_ham or self.test_spam
        if sum(map(bool, [self.ham or self.spam, self.index, self.table])) != 1:
            raise Error("give one corpus: --ham and --spam, or --index, or --table")
        if sum(map(bool, [self.test, test_paths, self.split, self.folds])) > 1:
            raise Error("give only one of --test, --test-ham with --test-spam, --split and --folds")
        if self.table and test_paths:
            raise Error("a table is tested on another table: use --test")
        if any(map(math.isnan, [self.split or 0, self.noise, self.alpha])):
            raise Error("--split, --noise and --alpha must be numbers")

    def files(self) -> list[Path]:
        paths = [*self.ham, *self.spam, *self.test_ham, *self.test_spam, self.stop_words]
        return [Path(path) for path in (*paths, self.index, self.table, self.test) if path]

    def run(self, thresholds: Thresholds, tally: Tally) -> tuple[Experiment, list[Trial | Refusal]]:
        """At least one of the results is a trial."""
        options = Options(self.alpha, self._prior(), self.words, self._stop_words(), self.tfidf)
        corpus = self._read(self.index or self.table, self.ham, self.spam, tally)
        usual = "pareto" if isinstance(corpus.content, Numbers) else "mail"
        models = self.models or (names.ALL if self.compare else [usual])
        if "mail" in models and len(models) == 1 and options != Options():
            raise Error("the mail model has no textbook options: add --model textbook or another")
        if self.test or self.test_ham or self.test_spam:
            training = len(corpus.is_spam)
            test = self._read(self.test, self.test_ham, self.test_spam, tally)
            corpus = corpus.followed_by(test)
            protocol = protocols.pair(corpus.is_spam, training)
        else:
            protocol = self._protocol(corpus, models)
        experiment = Experiment(corpus, protocol, self.noise, self.seed, self.skip)
        return experiment, _try_each(models, experiment, options, thresholds)

    def _read(
        self,
        file: Path | None,
        ham: Sequence[str],
        spam: Sequence[str],
        tally: Tally,
    ) -> Corpus:
        if not file:
            return mail_corpus.read_paths(ham, spam, tally)
        return read_table(file) if self.table else mail_corpus.read_index(file, tally)

    def _protocol(self, corpus: Corpus, models: Sequence[str]) -> protocols.Protocol:
        if self.folds:
            return protocols.folds(corpus.is_spam, self.folds, self.seed)
        if self.split or not set(models).issubset(names.ONLINE):
            return protocols.split(corpus.is_spam, self.split or DEFAULT_SPLIT, self.seed)
        return protocols.ONLINE

    def _prior(self) -> float | None:
        if self.prior is None:
            return None
        try:
            share = 0.5 if self.prior == "uniform" else float(self.prior)
        except ValueError:
            share = math.nan
        if not 0 < share < 1:
            raise Error("--prior is 'uniform', or a share of spam between 0 and 1")
        return share

    def _stop_words(self) -> frozenset[str]:
        if self.stop_words == "english":
            return english_stop_words()
        text = read_text(Path(self.stop_words)) if self.stop_words else ""
        return frozenset(text.lower().replace(",", " ").split())


def _try_each(
    models: Sequence[str], experiment: Experiment, options: Options, thresholds: Thresholds
) -> list[Trial | Refusal]:
    results: list[Trial | Refusal] = []
    for name in models:
        try:
            build = catalogue.builder(name, experiment.corpus.content, options, thresholds)
            results.append(trial.run(experiment, name, build))
        except (CannotFit, MissingExtra) as reason:
            results.append(Refusal(name, str(reason)))
    refusals = [f"{o.name} cannot fit: {o.reason}" for o in results if isinstance(o, Refusal)]
    if len(refusals) == len(results):
        raise Error("; ".join(refusals))
    return results
