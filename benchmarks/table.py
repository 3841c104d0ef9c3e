"""A figure beside its peer's, and the Markdown that shows them."""

import statistics
import time
from functools import partial
from typing import NamedTuple

HEADING = "| Job | nbmilter | Against | Ratio | Target | Met |\n|---|---|---|---|---|---|"


class Row(NamedTuple):
    job: str
    unit: str
    ours: float
    theirs: float
    peer: str
    target: float  # the most that ours may be, as a share of theirs

    def __str__(self):
        ratio = self.ours / self.theirs
        ours, theirs = (f"{float(f'{figure:.3g}'):g} {self.unit}" for figure in self[2:4])
        cells = self.job, ours, f"{self.peer}: {theirs}", f"{ratio:.3f}", f"{self.target:.3g}"
        return f"| {' | '.join(cells)} | {'yes' if ratio <= self.target else 'no'} |"


def side_by_side(*measures, rounds=3):
    """The median of each measure. They take turns, so that a noisy minute hits them alike."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*results, strict=True)]


def timed(function, *arguments, **options):
    """A measure: the seconds that this call takes."""

    def seconds(call):
        started = time.perf_counter()
        call()
        return time.perf_counter() - started

    return partial(seconds, partial(function, *arguments, **options))
