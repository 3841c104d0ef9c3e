"""All that is needed to score a message."""

from typing import NamedTuple

from nbmilter.classifier.bayes import Counts
from nbmilter.classifier.calibration import Calibration
from nbmilter.classifier.features import Features
from nbmilter.labels import Label


class Model(NamedTuple):
    counts: Counts
    lessons: dict[Label, int] = dict.fromkeys(Label, 0)
    calibration: Calibration = Calibration()
    id: str = "none"  # a digest of the rest, so the same lessons give the same id
    run: int = 0  # the run of the ledger that made it
    published: float = 0.0

    def score(self, features: Features) -> float:
        return self.calibration.score(self.calibration.margin(self.counts.field_margins(features)))

    def rate(self, features: Features) -> tuple[float, float]:
        """The score, and the probability of spam."""
        score = self.score(features)
        return score, self.calibration.probability(score)
