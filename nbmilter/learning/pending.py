"""Votes that a command means to cast, gathered while the ledger is still open to others.

Their features wait in a nameless file, so there can be far more than would fit in memory.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from nbmilter.classifier.example import Example
from nbmilter.learning import policy
from nbmilter.store.votes import Vote


class PendingVotes:
    """A voter has one on each message."""

    def __init__(self, folder: Path) -> None:
        self.sources: dict[bytes, str] = {}  # by the key of a copy, where it was read
        self.renamed: dict[bytes, bytes] = {}  # each message's digest, by its former one
        self._votes: dict[tuple[str, bytes], Vote] = {}
        self._places: dict[bytes, tuple[int, int]] = {}
        self._file = tempfile.TemporaryFile(dir=folder, buffering=1 << 20)  # noqa: SIM115
        self._size = 0

    def __iter__(self) -> Iterator[Vote]:
        return iter(self._votes.values())

    def get(self, voter: str, digest: bytes) -> Vote | None:
        return self._votes.get((voter, digest))

    def add(self, vote: Vote, example: Example, source: str = "") -> None:
        packed = example.packed
        self.renamed |= dict.fromkeys(example.former_digests, vote.copy.digest)
        earlier = self.get(vote.voter, vote.copy.digest)
        if earlier and not policy.supersedes(vote, earlier):
            if not vote.has_a_better_copy_than(earlier):
                return
            vote = replace(earlier, copy=vote.copy, score=vote.score)
        self._votes[vote.voter, vote.copy.digest] = vote
        self.sources[vote.copy.key] = source
        if vote.copy.key not in self._places:
            self._places[vote.copy.key] = len(packed), self._size
            self._size += self._file.write(packed)

    def discard(self, voter: str, digest: bytes) -> None:
        del self._votes[voter, digest]

    def take_back(self, votes: Iterable[Vote]) -> None:
        """Those that still stand for their voter."""
        for vote in votes:
            if self.get(vote.voter, vote.copy.digest) is vote:
                self.discard(vote.voter, vote.copy.digest)

    def features(self, keys: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
        self._file.flush()
        return ((key, os.pread(self._file.fileno(), *self._places[key])) for key in keys)

    def close(self) -> None:
        self._file.close()
