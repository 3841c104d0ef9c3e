"""Who says what a message is, and which of them is believed."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from nbmilter.labels import ADMINISTRATOR, Label


class VoteState(StrEnum):
    ACTIVE = "active"
    HELD = "held"  # until the administrator releases it
    REFUSED = "refused"  # held too, because it failed its trial
    CAPPED = "capped"  # recorded, but enough has been learned from its sender
    WITHDRAWN = "withdrawn"


AWAITING_RELEASE = (VoteState.HELD, VoteState.REFUSED)


class Reason(StrEnum):
    """Why a mailbox voted."""

    REPORTED = "reported"  # the filter passed it, and it is in Junk
    JUNKED = "junked"  # the filter gave no verdict, and it is in Junk
    RETURNED = "returned"  # put back in Junk
    RESCUED = "rescued"  # the filter flagged it, and it was taken out of Junk
    UNJUNKED = "unjunked"  # the filter did not flag it, and it was taken out of Junk
    ANSWERED = "answered"
    FILED = "filed"  # the filter put it in Junk, and the model is bootstrapping
    KEPT = "kept"  # read and kept, and chosen for a sample


class Vote(NamedTuple):
    voter: str
    label: Label
    reason: str
    at: int
    state: VoteState = VoteState.ACTIVE
    score: float | None = None  # what the daemon gave the message, if it saw it
    delivered: int = 0  # tells the voter's copy from another delivery of the same text
    vouched: bool = True  # by the administrator or by bootstrapping: no cap or trial applies


def standing(votes: Iterable[Vote]) -> dict[str, Label]:
    """Each voter's last active vote, given a message's votes from first to last."""
    return {vote.voter: vote.label for vote in votes if vote.state is VoteState.ACTIVE}


def decide(votes: Iterable[Vote]) -> Label | None:
    """The administrator wins, then the majority. A tie teaches nothing."""
    labels = standing(votes)
    if ADMINISTRATOR in labels:
        return labels[ADMINISTRATOR]
    tally = Counter(labels.values())
    if tally[Label.HAM] == tally[Label.SPAM]:
        return None
    return max(tally, key=tally.__getitem__)
