"""Whether a run bootstraps, and why, which decides how far it trusts the mailboxes."""

from enum import Enum, auto


class Mode(Enum):
    NIGHTLY = auto()
    FIRST = auto()  # the model is trained, but no mailbox has been read yet
    UNTRAINED = auto()
    AFRESH = auto()  # the administrator asked

    @property
    def bootstraps(self) -> bool:
        return self is not Mode.NIGHTLY

    @property
    def trusts_moves(self) -> bool:
        """Whether the sample may vouch for a correction, which then meets no cap or trial."""
        return self in (Mode.UNTRAINED, Mode.AFRESH)
