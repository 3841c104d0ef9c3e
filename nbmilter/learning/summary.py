"""What one run of `retrain` did, for the administrator."""

from collections import Counter
from dataclasses import dataclass, field

from nbmilter.labels import Label
from nbmilter.learning.ballots import Ballot
from nbmilter.learning.trial import Refusal


@dataclass
class Summary:
    bootstrapping: bool = False
    mailboxes: int = 0
    opened: int = 0
    ballots: list[Ballot] = field(default_factory=list)  # each in the state that it ended in
    skipped: Counter[str] = field(default_factory=Counter)  # messages, by reason
    expired: int = 0
    lessons: dict[Label, int] = field(default_factory=dict)  # in the model, after the run
    over_cap: list[str] = field(default_factory=list)  # users
    barred: list[str] = field(default_factory=list)  # users, for their earlier refused votes
    passed_over: Counter[str] = field(default_factory=Counter)  # by bootstrapping, by reason
    refusals: list[Refusal] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # what could not be read
