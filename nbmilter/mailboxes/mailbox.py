"""What every source of mailboxes provides: a cheap listing, and the messages on request.

A source only reads. It lists all but the ignored folders, and leaves out mail marked as
deleted, which is the old copy of a move that has not been expunged yet.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol, Self

import msgspec
import xxhash

from nbmilter.mail.stored import Mail
from nbmilter.mailboxes.batch import Skipped
from nbmilter.mailboxes.folders import Folder

HEAD_BYTES = 1 << 16
FILED_KEYWORD = "$NBMilterFiled"  # set by config/dovecot/sieve/file-spam.sieve

_FOLDER_BITS = 0xFFFF << 48  # of an entry's key


class Marks(msgspec.Struct, frozen=True):
    """What a message's flags and keywords say.

    Mail clients and delivery agents set $NotJunk, NotJunk, Junk and NonJunk with no user involved.
    """

    read: bool = False
    answered: bool = False
    deleted: bool = False
    junk: bool = False
    out_of_junk: bool = False  # our rule filed it in Junk, so anywhere else it was rescued

    @classmethod
    def of(cls, imap_flags: Iterable[str]) -> Self:
        flags = {flag.lower() for flag in imap_flags}
        return cls(
            read="\\seen" in flags,
            answered="\\answered" in flags,
            deleted="\\deleted" in flags,
            junk="$junk" in flags and "$notjunk" not in flags,
            out_of_junk=FILED_KEYWORD.lower() in flags,
        )


class Entry(msgspec.Struct, frozen=True, gc=False):
    """One message in one folder, not yet opened."""

    key: int
    folder: Folder
    marks: Marks
    arrived: int  # when it reached the mailbox, in seconds since the epoch
    place: str  # the folder and the message, as the source names them
    name: str


def entry_key(place: str, name: str, marks: Marks) -> int:
    """Stays the same while a message lies still, unless it gains a mark that could teach."""
    return _high_bits(place) | _hash(f"{name}\0{marks.answered + 2 * marks.out_of_junk}") >> 16


def keys_in(places: Iterable[str], keys: Iterable[int]) -> set[int]:
    """Those that `entry_key` made for these folders."""
    wanted = {_high_bits(place) for place in places}
    return {key for key in keys if key & _FOLDER_BITS in wanted} if wanted else set()


def folder_key(name: str) -> bytes:
    """The same however the source spells the folder's name."""
    return _hash("/".join(re.split("[./]", name.casefold())).removeprefix("inbox/")).to_bytes(8)


def _high_bits(place: str) -> int:
    return _hash(place) & _FOLDER_BITS


def _hash(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode(errors="surrogateescape"))


def user_named(login: str, users: Collection[str]) -> str:
    """`ann` and `ann@example.org` are one user, if only one mailbox can be meant."""
    if login in users:
        return login
    local = login.partition("@")[0]
    meant = [user for user in users if user == local or user.partition("@")[0] == login]
    return meant[0] if len(meant) == 1 else login


class Mailbox(Protocol):
    """Both methods raise Error if the mailbox cannot be read at all."""

    user: str
    address: str  # tells this mailbox from every other, from run to run
    has_junk: bool  # whether `entries` found a Junk folder
    lacks_keywords: bool  # whether it found keywords that it could not name
    unreadable: dict[str, str]  # by folder, why all or some of it was left out this time
    unknown_folders: dict[str, str]  # by an entry's place, the names of those that may be Junk

    def entries(self, arrivals: Mapping[int, int]) -> list[Entry]:
        """`arrivals` has the arrival time by key of those seen before, which saves a look."""

    def read(
        self, entries: Sequence[Entry], *, heads: bool = False
    ) -> Iterator[tuple[Entry, Mail | Skipped]]:
        """A message that has gone since the listing or is `unreadable` is left out, and one that
        can never be read from this source is Skipped. With `heads`, the headers are enough.
        """
