"""The votes that a run means to cast, gathered while the ledger is still open to others.

A user has one ballot on a message: the last. One that only repeats their last vote is dropped,
even if that vote is held or withdrawn, so what was taken back is not learned again.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from nbmilter.classifier import example
from nbmilter.classifier.example import Example
from nbmilter.config.settings import Settings
from nbmilter.labels import Label
from nbmilter.learning import rule
from nbmilter.learning.opened import Opened
from nbmilter.learning.pile import Pile
from nbmilter.store import database
from nbmilter.store.selection import Selection
from nbmilter.store.votes import Reason, Vote, VoteState

Key = tuple[str, bytes]  # a user and a message's digest


class Ballot(NamedTuple):
    vote: Vote
    digest: bytes
    origin: bytes
    source: str

    @property
    def key(self) -> Key:
        return self.vote.voter, self.digest

    def with_state(self, state: VoteState) -> "Ballot":
        return self._replace(vote=self.vote._replace(state=state))


class Ballots:
    def __init__(self, settings: Settings, now: int) -> None:
        self._settings, self._now = settings, now
        self._ballots: dict[Key, Ballot] = {}
        self._recorded: dict[str, dict[bytes, Vote]] = {}
        self._voters: set[str] = set()
        self._refused: set[str] = set()
        self._pile = Pile[Key](settings.state)

    def __iter__(self) -> Iterator[Ballot]:
        return iter(self._ballots.values())

    def add(self, user: str, opened: Opened, why: Reason, *, vouched: bool = False) -> None:
        """A vouched ballot replaces the last. Raises UnreadableError if this is not mail."""
        key, label = (user, opened.digest), rule.label(why)
        if not vouched and (last := self.last_vote(*key)):
            if last.label is label:
                return
            if self._ballots.pop(key, None) and opened.digest in self._recorded[user]:
                return  # there and back since the last run
        found = example.of_message(opened.message, opened.body_digest)
        vote = Vote(
            user,
            label,
            why,
            self._now,
            VoteState.ACTIVE,
            opened.score,
            opened.delivered,
            vouched,
        )
        self._ballots[key] = Ballot(vote, found.digest, found.origin, opened.source)
        self._pile.add(found, key)
        self._voters.add(user)

    def last_vote(self, user: str, digest: bytes) -> Vote | None:
        ballot = self._ballots.get((user, digest))
        return ballot.vote if ballot else self._votes_of(user).get(digest)

    def voted(self, user: str, opened: Opened) -> Label | None:
        """What the user last said of this very delivery."""
        last = self.last_vote(user, opened.digest)
        return last.label if last and last.delivered == opened.delivered else None

    def may_have_junked(self, user: str) -> bool:
        recorded = self._votes_of(user).values()
        return user in self._voters or any(vote.label is Label.SPAM for vote in recorded)

    def is_pending(self, user: str, digest: bytes) -> bool:
        """Whether this run has a ballot that is not vouched for."""
        ballot = self._ballots.get((user, digest))
        return ballot is not None and not ballot.vote.vouched

    def was_refused(self, user: str) -> bool:
        return user in self._refused

    def in_order(self, chosen: Mapping[Key, Ballot]) -> Iterator[tuple[Example, Vote]]:
        """The chosen ballots as the trainer takes them."""
        waiting = dict(chosen)
        for found, key in self._pile if waiting else ():
            if ballot := waiting.pop(key, None):
                yield found, ballot.vote

    def close(self) -> None:
        self._pile.close()

    def _votes_of(self, user: str) -> dict[bytes, Vote]:
        if user not in self._recorded:
            with database.reading(self._settings) as connection:
                self._recorded[user] = dict(Selection(voter=user).votes(connection))
            if any(vote.state is VoteState.REFUSED for vote in self._recorded[user].values()):
                self._refused.add(user)
        return self._recorded[user]
