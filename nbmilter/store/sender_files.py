"""Each user's senders as scanning reads them: small files in the state folder, and no ledger.

    senders/directory   whose each address is, and the key of the seals
    senders/HASH        for each user, sorted hashes of their senders and of the mail they sent
    senders/version     how much of the ledger the files hold

A message reads the files of its own recipients. So the workers share one copy, in the page cache,
and a change to one user's senders rewrites a few kilobytes. Every file is replaced whole.
"""

import os
from array import array
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import msgspec

from nbmilter.errors import Error
from nbmilter.mail import address
from nbmilter.store import state

_MOST_BYTES = 1 << 16  # of one user's file, which is well above what they can have


class Standing(NamedTuple):
    """What a user's file says of an address, or of a Message-ID in its angle brackets."""

    is_trusted: bool = False
    junked_up_to: int = 0  # mail with this `Proof` or less is junked


_STANDINGS = [Standing(bool(bits & 1), bits >> 1) for bits in range(8)]  # by an entry's low bits


class Directory(msgspec.Struct):
    """Whose each address is. All addresses here are normal."""

    key: bytes = b""
    users: dict[str, int] = {}  # with when their mailbox was last seen, or 0 if they have none
    sealed: dict[str, dict[str, int]] = {}  # by address: who has had its mail, and when last
    domains: dict[str, list[str]] = {}  # of a user whose name has none, where their mail was sent

    def mailboxes(self) -> set[str]:
        """The users who have one."""
        return {user for user, seen in self.users.items() if seen}

    def owners(self, recipient: str, delimiters: str) -> Collection[str]:
        """The users whose address it is: its mailbox, or else all who get its mail."""
        if self.users.get(recipient):
            return (recipient,)
        names = recipient, address.without_extension(recipient, delimiters)
        accounts, domain = [address.split(name)[0] for name in names], address.split(recipient)[1]
        for name, account in zip(names, accounts, strict=True):
            if self.users.get(name):
                return (name,)
            if holders := self.sealed.get(name):
                return (account,) if account in holders else holders
        # No mail to it has been seen yet, so its name is all there is to go by.
        at_home = [each for each in accounts if domain in self.domains.get(each, [domain])]
        return [name for name in (*names, *at_home) if name in self.users][:1]

    def readers(self, recipient: str, delimiters: str) -> Collection[str]:
        """Those who have had its mail. Beside an owner, they may be people who get copies."""
        found = self.sealed.get(recipient)
        return found or self.sealed.get(address.without_extension(recipient, delimiters), ())


def name_hash(name: str) -> int:
    """Its low three bits are clear, and hold the standing in a file."""
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest()) & ~7


def pack(standings: Mapping[str, Standing]) -> bytes:
    entries = [name_hash(name) | _STANDINGS.index(own) for name, own in standings.items()]
    return array("Q", sorted(entries)).tobytes()


class Table:
    """One user's file."""

    def __init__(self, packed: bytes) -> None:
        self._entries = memoryview(packed).cast("Q")

    def standing(self, hashed: int) -> Standing:
        at = bisect_left(self._entries, hashed)
        bits = self._entries[at] - hashed if at < len(self._entries) else 0
        return _STANDINGS[bits if bits < len(_STANDINGS) else 0]


class SenderFiles:
    """Before anything is published, nobody has any senders."""

    def __init__(self, state_folder: Path) -> None:
        self._folder = state_folder / "senders"
        self._prefix = f"{self._folder}/"
        self._directory = Directory()
        self._directory_seen: object = None

    def directory(self) -> Directory:
        path = self._prefix + "directory"
        try:
            status = os.stat(path)
            if (seen := (status.st_ino, status.st_ctime_ns)) != self._directory_seen:
                self._directory = msgspec.msgpack.decode(Path(path).read_bytes(), type=Directory)
                self._directory_seen = seen
        except FileNotFoundError:
            return Directory()
        except (OSError, ValueError) as problem:
            raise _unreadable(path, problem) from None
        return self._directory

    def table(self, user: str) -> Table:
        path = self._prefix + _file_name(user)
        try:
            descriptor = os.open(path, os.O_RDONLY)
            try:
                return Table(os.read(descriptor, _MOST_BYTES))
            finally:
                os.close(descriptor)
        except FileNotFoundError:
            return Table(b"")
        except (OSError, TypeError) as problem:
            raise _unreadable(path, problem) from None

    def version(self) -> int:
        with suppress(FileNotFoundError, ValueError):
            return int((self._folder / "version").read_bytes())
        return 0

    def update(
        self, version: int, tables: Iterable[tuple[str, bytes]], directory: bytes | None
    ) -> None:
        """The caller holds `state.locked`. The version comes last, so a kill loses nothing."""
        state.prepare_below(self._folder)
        for user, packed in tables:
            self._write(_file_name(user), packed)
        if directory:
            self._write("directory", directory)
            wanted = {"directory", "version", *map(_file_name, self.directory().users)}
            for name in set(os.listdir(self._folder)) - wanted:
                (self._folder / name).unlink()
        self._write("version", b"%d" % version)

    def _write(self, name: str, content: bytes) -> None:
        with state.replacing(self._folder / name) as file:
            file.write(content)


def _file_name(user: str) -> str:
    return blake2b(user.encode(), digest_size=16).hexdigest()


def _unreadable(path: str, problem: Exception) -> Error:
    cause = problem.strerror if isinstance(problem, OSError) else "it is damaged"
    return Error(f"cannot read {path}: {cause}; `nbmilter rebuild` writes it again")
