"""All that is needed to score a message."""

from typing import NamedTuple

from nbmilter.bayes import Counts
from nbmilter.calibration import Calibration


class Model(NamedTuple):
    counts: Counts
    calibration: Calibration = Calibration()
    id: str = "none"  # a digest of the counts, so the same lessons give the same id
    run: int = 0  # the run of the ledger that made it
    published: float = 0.0
