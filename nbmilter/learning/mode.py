"""Whether a run bootstraps, and why."""

from enum import Enum, auto


class Mode(Enum):
    NIGHTLY = auto()
    UNTRAINED = auto()
    AFRESH = auto()  # the administrator asked

    @property
    def bootstraps(self) -> bool:
        return self is not Mode.NIGHTLY
