"""One model taken through one protocol, and what came of it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbmilter.errors import Error
from nbmilter.evaluation import measures, protocols
from nbmilter.evaluation.corpus import Corpus
from nbmilter.evaluation.measures import Flags, Floats, Integers
from nbmilter.evaluation.models.base import Model


@dataclass(frozen=True)
class Experiment:
    """Everything that the models of a comparison have in common."""

    corpus: Corpus
    protocol: protocols.Protocol
    noise: float = 0.0
    seed: int = 0
    skip: int = 0

    def __post_init__(self) -> None:
        if self.skip >= len(self.positions):
            raise Error(f"--skip {self.skip} leaves none of the {len(self.positions)} scores")

    @cached_property
    def positions(self) -> Integers:
        """Of the messages that get a score, in the corpus's order."""
        if self.protocol.rounds is None:
            return np.arange(len(self.corpus.is_spam))
        return np.sort(np.concatenate([each.test for each in self.protocol.rounds]))


@dataclass(frozen=True)
class Scored:
    """Arrays with one entry for each message that was scored."""

    positions: Integers
    is_spam: Flags
    scores: Floats
    flagged: Flags
    probabilities: Floats

    def __getitem__(self, part: slice | Integers) -> "Scored":
        return Scored(*(column[part] for column in vars(self).values()))


@dataclass(frozen=True)
class Trial:
    name: str
    model: Model  # as the last round left it
    scored: Scored
    figures: measures.Figures  # without the skipped scores
    seconds: float


@dataclass(frozen=True)
class Refusal:
    name: str
    reason: str


def run(experiment: Experiment, name: str, build: Callable[[], Model]) -> Trial:
    started = time.perf_counter()
    model = build()
    scored = _score(experiment, model)
    seconds = time.perf_counter() - started
    kept = scored[experiment.skip :]
    figures = measures.measure(kept.is_spam, kept.scores, kept.flagged, experiment.seed)
    return Trial(name, model, scored, figures, seconds)


def _score(experiment: Experiment, model: Model) -> Scored:
    truth, positions = experiment.corpus.is_spam, experiment.positions
    taught = protocols.with_noise(truth, experiment.noise, experiment.seed)
    if experiment.protocol.rounds is None:
        scores = model.online(taught)
    else:
        scores = np.zeros(len(truth))
        for each in experiment.protocol.rounds:
            model.train(each.train, taught[each.train])
            scores[each.test] = model.score(each.test)
    scores = scores[positions]
    flagged = model.flags(scores, model.threshold)
    return Scored(
        positions, truth[positions], scores, flagged, model.probability(positions, scores)
    )
