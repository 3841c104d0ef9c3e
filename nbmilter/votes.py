"""Who says what a message is, and which of them is believed."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from nbmilter.labels import Label

ADMINISTRATOR = "(administrator)"  # no mailbox has this name


class VoteState(StrEnum):
    ACTIVE = "active"
    HELD = "held"
    WITHDRAWN = "withdrawn"


class Vote(NamedTuple):
    voter: str
    label: Label
    reason: str
    at: int
    state: VoteState = VoteState.ACTIVE
    score: float | None = None  # what the daemon gave the message, if it saw it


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
