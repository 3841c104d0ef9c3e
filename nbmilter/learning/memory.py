"""What is remembered of one mailbox between runs. It holds hashes and times, and no names.

Losing it costs time and some evidence of rescues. It never makes a vote count twice.
"""

from typing import Self

import msgspec

LEFT_JUNK_SECONDS = 30 * 86400  # long enough for a rescue by way of Trash


class Memory(msgspec.Struct):
    arrivals: dict[int, int] = {}  # by key, every entry that has been dealt with
    sampled: set[int] = set()  # the keys of those that were opened for a sample
    in_junk: dict[int, bytes] = {}  # by key, the deliveries that lie in Junk
    left_junk: dict[bytes, int] = {}  # deliveries that have left it, and when
    copies: dict[int, bytes] = {}  # by key, rescues but for an original that is still in Junk
    sorts_junk: bool = False  # whether a person has been seen to look after Junk

    @classmethod
    def unpack(cls, packed: bytes | None) -> Self:
        return msgspec.msgpack.decode(packed, type=cls) if packed else cls()

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self)

    def carried_over(self, listed: set[int], now: int) -> "Memory":
        """What still holds, now that only the `listed` keys are in the mailbox."""
        left_junk = {
            delivery: at for delivery, at in self.left_junk.items() if now - at < LEFT_JUNK_SECONDS
        }
        left_junk |= {self.in_junk[key]: now for key in self.in_junk.keys() - listed}
        in_junk = {key: delivery for key, delivery in self.in_junk.items() if key in listed}
        originals = set(in_junk.values())
        copies = {key: of for key, of in self.copies.items() if key in listed and of in originals}
        done = listed - (self.copies.keys() - copies.keys())
        return Memory(
            arrivals={key: at for key, at in self.arrivals.items() if key in done},
            sampled=self.sampled & listed,
            in_junk=in_junk,
            left_junk=left_junk,
            copies=copies,
            sorts_junk=self.sorts_junk,
        )

    def seen_in_junk(self) -> set[bytes]:
        return {*self.in_junk.values(), *self.left_junk}
