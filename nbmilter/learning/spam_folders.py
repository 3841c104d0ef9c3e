"""Finds the kept folders that are Junk under a name that we do not know.

A folder that holds mostly spam gives no ham, and moving mail there is no rescue. Spam is what a
filter has flagged or the model would flag. Rescued mail is not counted, since it was all flagged.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from nbmilter.classifier.example import unpacked
from nbmilter.classifier.features import Features
from nbmilter.classifier.fit import Lesson, fit, spread
from nbmilter.classifier.model import Model
from nbmilter.learning.pending import PendingVotes
from nbmilter.store.votes import Vote

_FEWEST = 3  # messages to judge a folder by
_MEMORY = 200  # messages, past which the older ones count for less
_PROVISIONAL_LESSONS = 2000
_FEWEST_LESSONS = 20  # of each label, for a model to have a say
_LIKELY = 0.9  # the probability of spam


@dataclass
class FolderEvidence:
    """What one run has opened in one folder."""

    flagged: int = 0
    settled: list[Vote] = field(default_factory=list)  # on mail that no filter flagged
    votes: list[Vote] = field(default_factory=list)  # all of them
    overlooked: set[bytes] = field(default_factory=set)
    rescues: list[Callable[[], None]] = field(default_factory=list)  # each notes one, for senders


def is_mostly_spam(tally: tuple[int, int]) -> bool:
    spam, messages = tally
    return messages >= _FEWEST and 2 * spam > messages


class Judge:
    """Without a trained model, it fits a temporary one to this run's other votes."""

    def __init__(self, model: Model | None, pending: PendingVotes, doubtful: set[Vote]) -> None:
        self._pending = pending
        self._model = cache(lambda: model or self._provisional_model(doubtful))

    def tally(self, before: tuple[int, int], sample: FolderEvidence) -> tuple[int, int]:
        """How many of how many messages were spam."""
        judged = self._read([vote.copy.key for vote in sample.settled])
        spam = before[0] + sample.flagged + sum(map(self._is_spam, judged))
        messages = before[1] + sample.flagged + len(sample.settled)
        return (spam * _MEMORY // messages, _MEMORY) if messages > _MEMORY else (spam, messages)

    def _is_spam(self, features: Features) -> bool:
        model = self._model()
        return min(model.lessons.values()) >= _FEWEST_LESSONS and model.rate(features)[1] > _LIKELY

    def _provisional_model(self, doubtful: set[Vote]) -> Model:
        votes = spread(
            [vote for vote in self._pending if vote not in doubtful], _PROVISIONAL_LESSONS
        )
        return fit([Lesson(vote.copy, vote.label) for vote in votes], self._read)

    def _read(self, keys: Sequence[bytes]) -> Iterator[Features]:
        return (unpacked(packed) for _, packed in self._pending.features(keys))
