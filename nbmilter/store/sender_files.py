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
from collections.abc import Collection, Iterable
from contextlib import suppress
from enum import StrEnum
from hashlib import blake2b
from pathlib import Path

import msgspec

from nbmilter.errors import Error
from nbmilter.mail import address
from nbmilter.store import state

_MOST_BYTES = 1 << 17  # of one user's file, which is well above what they can have


class Standing(StrEnum):
    """What a user's file can say of an address or a Message-ID."""

    CORRESPONDENT = "correspondent"
    JUNKED = "junked"
    JUNKED_IF_FORGED = "junked if forged"  # all that they junked had failed authentication
    SENT = "sent"


class Directory(msgspec.Struct):
    key: bytes = b""
    users: dict[str, int] = {}  # with when their mailbox was last seen, or 0 if they have none
    aliases: dict[str, dict[str, int]] = {}  # who has got mail to each, and when they last did

    def owners(self, recipient: str, delimiters: str) -> Collection[str]:
        """The users who get the mail to a normal address, as far as that is known."""
        names = recipient, address.without_extension(recipient, delimiters)
        for name in names:
            if self.users.get(name):
                return [name]
            if owners := self.aliases.get(name):
                account = address.split(name)[0]
                return [account] if account in owners else owners
        accounts = [address.split(name)[0] for name in names]
        return [name for name in (*names, *accounts) if name in self.users][:1]


def entry(standing: Standing, name: str) -> int:
    return int.from_bytes(blake2b(f"{standing}\0{name}".encode(), digest_size=8).digest())


def pack(entries: Iterable[int]) -> bytes:
    return array("Q", sorted(entries)).tobytes()


class Table:
    """One user's entries."""

    def __init__(self, packed: bytes) -> None:
        self._entries = memoryview(packed).cast("Q")

    def __contains__(self, wanted: int) -> bool:
        at = bisect_left(self._entries, wanted)
        return at < len(self._entries) and self._entries[at] == wanted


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
