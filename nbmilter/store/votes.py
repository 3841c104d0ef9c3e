"""The facts that the ledger holds. learning/policy.py says what follows from them."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

import msgspec
from msgspec.structs import astuple
from xxhash import xxh3_64_intdigest

from nbmilter.classifier.example import Copy
from nbmilter.labels import Label


class Reason(StrEnum):
    """Why a vote was cast."""

    LEARN = "learn"  # by the administrator
    REPORTED = "reported"  # the filter passed it, and it is in Junk
    JUNKED = "junked"  # the filter gave no verdict, and it is in Junk
    RETURNED = "returned"  # put back in Junk
    RESCUED = "rescued"  # the filter flagged it, and it was taken out of Junk
    UNJUNKED = "unjunked"  # the filter did not flag it, and it was taken out of Junk
    ANSWERED = "answered"
    FILED = "filed"  # a filter put it in Junk, and it was left there
    TRAPPED = "trapped"  # sent to a spam trap
    KEPT = "kept"  # read and kept by somebody who uses Junk
    READ = "read"  # read and kept in a mailbox that nobody has been seen to sort
    OPENED = "opened"  # read and kept in a mailbox that has never had Junk


MOVES = {Reason.REPORTED, Reason.JUNKED, Reason.RETURNED, Reason.RESCUED, Reason.UNJUNKED}
MERELY_READ = {Reason.READ, Reason.OPENED}


class Act(StrEnum):
    """What the administrator can do to a vote."""

    WITHDRAW = "withdraw"
    RELEASE = "release"


class Vote(msgspec.Struct, frozen=True, eq=False, gc=False):
    voter: str
    label: Label
    reason: Reason
    copy: Copy
    score: float | None  # what the daemon gave the message, if it saw it
    at: int
    run: int = 0
    # What the administrator's acts add up to, leaving out those that were rolled back.
    is_withdrawn: bool = False
    is_released: bool = False

    @property
    def is_move(self) -> bool:
        return self.reason in MOVES

    def has_a_better_copy_than(self, other: "Vote") -> bool:
        return self.label is other.label and self.copy.rank < other.copy.rank


def checksum(votes: Iterable[Vote]) -> int:
    """Of all that the model depends on, in any order."""
    facts = (
        (
            v.voter,
            v.label,
            v.reason,
            astuple(v.copy)[:-1],
            v.score,
            v.run,
            v.is_withdrawn,
            v.is_released,
        )
        for v in votes
    )
    return sum(map(xxh3_64_intdigest, map(msgspec.msgpack.encode, facts))) % (1 << 62) + 1


class Run(NamedTuple):
    """One command that changed the ledger, and the model that it left."""

    id: int = 0
    at: int = 0
    kind: str = ""
    model: str = "none"
    ham: int = 0
    spam: int = 0
    held: int = 0  # votes
    at_most: int = 0  # the setting that the lessons were selected under, or 0 if a refit is due
    # The runs from the one to the other no longer count, for as long as this one does.
    undoes_from: int = 0
    undoes_to: int = 0
    checksum: int = 0  # of the votes as it left them, or 0 if that is not known

    @property
    def lessons(self) -> dict[Label, int]:
        return {Label.HAM: self.ham, Label.SPAM: self.spam}
