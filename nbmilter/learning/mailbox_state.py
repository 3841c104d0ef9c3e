"""What is remembered of one mailbox between runs. It holds hashes and times, and no names.

Losing it costs time and some evidence of rescues. It never makes a vote count twice.
"""

from typing import Self

import msgspec

_MOST_LEFT_JUNK = 2000  # enough for a rescue by way of Trash


class MailboxState(msgspec.Struct):
    """Entries are named by their keys, and messages by their deliveries."""

    arrivals: dict[int, int] = {}  # every entry that has been seen
    settled: set[int] = set()  # those that have had their chance to be sampled
    in_junk: dict[int, bytes] = {}
    left_junk: dict[bytes, int] = {}  # with their arrivals, the latest to leave last
    copies: dict[int, bytes] = {}  # kept entries whose originals are still in Junk
    has_had_junk: bool = False
    sorts_junk: bool = False  # whether a person has been seen to fill or read Junk
    reads_junk: bool = False
    settled_under: tuple[bool, ...] = ()  # the `habits`, when `settled` was judged
    scanned: dict[int, bool] = {}  # see HeaderScan.look
    refused: set[int] = set()  # entries that can never be used
    tallies: dict[bytes, tuple[int, int]] = {}  # by folder: the spam, and all that was opened

    @classmethod
    def unpack(cls, packed: bytes | None) -> Self:
        try:
            return msgspec.msgpack.decode(packed or b"", type=cls)
        except ValueError:  # there is none yet, or it is damaged
            return cls()

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self)

    def carried_over(self, listed: set[int]) -> "MailboxState":
        """What still holds, now that only the `listed` keys are in the mailbox."""
        in_junk = {key: delivery for key, delivery in self.in_junk.items() if key in listed}
        left = {
            d: self.arrivals.get(key, 0) for key, d in self.in_junk.items() if key not in listed
        }
        earlier = [each for each in self.left_junk.items() if each[0] not in left]
        originals = set(in_junk.values())
        copies = {key: of for key, of in self.copies.items() if key in listed and of in originals}
        seen = listed - (self.copies.keys() - copies.keys())  # a copy is new once it stands alone
        return MailboxState(
            {key: at for key, at in self.arrivals.items() if key in seen},
            self.settled & listed,
            in_junk,
            dict(earlier[-_MOST_LEFT_JUNK:]) | left,
            copies,
            self.has_had_junk,
            self.sorts_junk,
            self.reads_junk,
            self.settled_under,
            {key: was_read for key, was_read in self.scanned.items() if key in listed},
            self.refused & listed,
            dict(self.tallies),
        )

    @property
    def habits(self) -> tuple[bool, bool, bool]:
        return self.has_had_junk, self.sorts_junk, self.reads_junk

    def reconsider(self) -> None:
        """Settled mail may mean more, once its user has been seen to look after Junk."""
        if self.settled_under != self.habits:
            self.settled_under, self.settled = self.habits, set()

    def seen_in_junk(self) -> set[bytes]:
        return {*self.in_junk.values(), *self.left_junk}
