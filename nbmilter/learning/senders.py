"""What one user thinks of each sender. This is the whole policy, and it binds that user alone.

For each sender we keep the latest few signs of each kind, and work out the standing from those.

Rescuing a sender's message, answering it or writing to them makes them a correspondent, and undoes
all earlier junking. Junking a message junks its sender. If the user has kept that sender's mail or
corresponds with them, it takes two messages in a row, because people slip. Junking a message takes
back whatever else the user did with that very message.

A message without proof may be a forgery. Junking it counts only against mail with no better proof,
or a phish in the bank's name would cost the user the bank's mail.

A nightly look at a mailbox cannot tell when a move was made. A rescue is taken to be as late as it
can have been, and a junking as early, so that doubt favours the sender.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from typing import Self

import msgspec
from msgspec.structs import replace

from nbmilter.mail.sender import Proof
from nbmilter.store import sender_files
from nbmilter.store.sender_files import Standing

MOST_SENDERS = 2000  # of each standing, and as many with none. Those longest unheard of go.
MOST_SENT = 1000  # Message-IDs
SENT_SECONDS = 60 * 86400  # an id may be in a public archive, so it does not serve for ever

_IN_A_ROW = 2
_DAY = 86400


class Kind(IntEnum):
    JUNKED = 0
    KEPT = 1
    RESCUED = 2
    ANSWERED = 3
    WRITTEN_TO = 4
    TAUGHT = 5  # as ham, by the administrator

    @property
    def group(self) -> "Kind":
        """All that make a correspondent count alike."""
        return min(self, Kind.RESCUED)


class Sign(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What the user did with one message."""

    kind: Kind
    message: int  # a hash
    arrived: int
    at: float
    proof: Proof = Proof.PASS  # of a junked message
    noticed: float = 0  # when we learned of a junking


class Senders(msgspec.Struct):
    signs: dict[str, list[Sign]] = {}  # by address
    sent: dict[str, float] = {}  # by Message-ID, when it was sent
    removed: dict[str, list[Sign]] = {}  # by the administrator

    @classmethod
    def unpack(cls, packed: bytes | None) -> Self:
        return msgspec.msgpack.decode(packed, type=cls) if packed else cls()

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self)

    def add(self, address: str, sign: Sign) -> None:
        signs = self.signs.get(address, [])
        known = [*signs, *self.removed.get(address, ())]
        same = [each.kind for each in known if each.message == sign.message]
        if sign.kind in same or (same and sign.kind is Kind.KEPT):
            return
        later = [x for x in known if x.kind.group is Kind.RESCUED and x.arrived > sign.arrived]
        if sign.kind is Kind.ANSWERED and len(later) >= _IN_A_ROW:
            return  # it was dropped for those, and is seen again because it has changed folders
        if sign.kind is Kind.KEPT and _has_taken_effect(_deciding(signs), sign.arrived):
            return  # such mail reaches the inbox when a colleague wants it, and undoes nothing
        signs = [each for each in signs if each.message != sign.message]
        alike = [x for x in signs if (x.kind.group, x.proof) == (sign.kind.group, sign.proof)]
        dropped = sorted([*alike, sign], key=lambda each: (each.at, each.arrived))[:-_IN_A_ROW]
        self.signs[address] = [each for each in (*signs, sign) if each not in dropped]

    def remove(self, address: str) -> None:
        signs = self.signs[address]
        self.removed[address] = [sign for sign in signs if sign.kind is not Kind.KEPT]
        self.signs[address] = [sign for sign in signs if sign.kind is Kind.KEPT]

    def restore(self, address: str) -> None:
        for sign in self.removed.pop(address):
            self.add(address, sign)

    def erase(
        self, is_theirs: Callable[[str], object], names_them: Callable[[str], object]
    ) -> bool:
        """Somebody's addresses, and the Message-IDs that name them. False if there were none."""
        before = len(self.signs) + len(self.removed) + len(self.sent)
        self.signs = {x: signs for x, signs in self.signs.items() if not is_theirs(x)}
        self.removed = {x: signs for x, signs in self.removed.items() if not is_theirs(x)}
        self.sent = {x: at for x, at in self.sent.items() if not names_them(x)}
        return len(self.signs) + len(self.removed) + len(self.sent) < before

    def standings(self) -> Iterator[tuple[str, Standing, Sign]]:
        """Each sender that has a standing, with the sign that gave it."""
        for address, signs in self.signs.items():
            trust = None
            for proof in sorted({Proof.PASS, *(sign.proof for sign in signs)}, reverse=True):
                sign = _deciding([each for each in signs if each.proof >= proof])
                if sign and sign.kind is Kind.JUNKED:
                    yield address, Standing(bool(trust), proof), sign
                    break
                trust = trust or sign
            else:
                if trust:
                    yield address, Standing(is_trusted=True), trust

    def settle(self, now: float) -> bytes:
        """Drop what is past the limits, and return the content of the user's file."""
        for signs in self.signs.values():  # a clock that was far ahead must not rule for good
            if _latest(signs) > now + _DAY:
                signs[:] = [_dated_by_arrival(x) if x.at > now + _DAY else x for x in signs]
        standings = {address: standing for address, standing, _ in self.standings()}
        if len(self.signs) > MOST_SENDERS:
            self._drop_surplus(standings)
        self.sent = dict(sorted(self.sent.items(), key=lambda each: each[1])[-MOST_SENT:])
        recent = [name for name, at in self.sent.items() if at > now - SENT_SECONDS]
        return sender_files.pack(standings | dict.fromkeys(recent, Standing(is_trusted=True)))

    def _drop_surplus(self, standings: dict[str, Standing]) -> None:
        """Each standing has room of its own, so a flood of spam displaces no correspondent."""
        groups = defaultdict(list)
        for address, signs in self.signs.items():
            standing = standings.get(address)
            groups[standing and standing.is_trusted].append((_latest(signs), address))
        for group in groups.values():
            for _, address in sorted(group)[:-MOST_SENDERS]:
                del self.signs[address]
                standings.pop(address, None)


def _deciding(signs: list[Sign]) -> Sign | None:
    junked, kept, trust = [], [], None
    for sign in signs:
        if sign.kind is Kind.JUNKED:
            junked.append(sign)
        elif sign.kind is Kind.KEPT:
            kept.append(sign.arrived)
        elif not trust or sign.at > trust.at:
            trust = sign
    if junked:
        trusted_at, last_kept = trust.at if trust else 0, max(kept, default=0)
        in_a_row = [sign for sign in junked if sign.at > trusted_at and sign.arrived >= last_kept]
        if len(in_a_row) >= (_IN_A_ROW if trust or kept else 1):
            return in_a_row[-1]
    return trust


def _has_taken_effect(deciding: Sign | None, by: int) -> bool:
    return deciding is not None and deciding.kind is Kind.JUNKED and int(deciding.noticed) <= by


def _dated_by_arrival(sign: Sign) -> Sign:
    return replace(sign, at=sign.arrived + 1, noticed=sign.arrived + 1)


def _latest(signs: Iterable[Sign]) -> float:
    return max((sign.at for sign in signs), default=0)
