"""Each user's senders in the ledger, and their way from there to a host's files.

Every change gets a version that is higher than all before it, so a host copies only what is new.
"""

import secrets
import time
from functools import cached_property
from typing import TypeVar

import msgspec
import sqlalchemy as sa

from nbmilter.config.settings import Settings
from nbmilter.store import database
from nbmilter.store.ledger import DamagedLedgerError
from nbmilter.store.schema import directory, senders
from nbmilter.store.sender_files import Directory, SenderFiles

_T = TypeVar("_T")


def publish(settings: Settings) -> None:
    """Bring this host's files up to date. The caller holds `state.locked`."""
    with database.reading(settings) as connection:
        SenderLedger(connection).copy_to(SenderFiles(settings.state))


def decoded(packed: bytes, shape: type[_T]) -> _T:
    try:
        return msgspec.msgpack.decode(packed, type=shape)
    except (ValueError, TypeError):  # damage can also change the type of a column's value
        raise DamagedLedgerError from None


class SenderLedger:
    """Inside one transaction. It keeps the bytes of a user's signs, and does not interpret them."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def version(self) -> int:
        latest = [sa.select(sa.func.max(table.c.version)) for table in (directory, senders)]
        return max(self._connection.scalar(query) or 0 for query in latest)

    def directory(self) -> Directory:
        """A new one, with a new key, if the ledger has none."""
        if content := self._connection.scalar(sa.select(directory.c.content)):
            return decoded(content, Directory)
        return Directory(secrets.token_bytes(32))

    def save_directory(self, changed: Directory) -> None:
        content = msgspec.msgpack.encode(changed)
        if content != self._connection.scalar(sa.select(directory.c.content)):
            self._save(directory, {}, content=content, version=self._next_version)

    def signs(self, user: str) -> bytes | None:
        query = sa.select(senders.c.signs).filter_by(name=user)
        found: bytes | None = self._connection.scalar(query)
        if found:
            decoded(found, object)  # so that no reader meets text that is not UTF-8
        return found

    def save(self, user: str, signs: bytes, published: bytes) -> None:
        """Most signs change nothing that is published, and then no host need hear of them."""
        query = sa.select(senders.c.published, senders.c.version).filter_by(name=user)
        before, version = self._connection.execute(query).first() or (b"", 0)
        if published != before:
            version = self._next_version
        self._save(senders, {"name": user}, signs=signs, published=published, version=version)

    def erase(self, user: str) -> None:
        self._connection.execute(senders.delete().filter_by(name=user))

    def renew(self) -> None:
        """Have every host write all its files again."""
        for table in (directory, senders):
            self._connection.execute(table.update().values(version=self._next_version))

    def copy_to(self, files: SenderFiles) -> None:
        latest = self.version()
        if (local := files.version()) != latest:
            since = local if local < latest else 0  # or else they are from another ledger
            tables = sa.select(senders.c.name, senders.c.published).where(senders.c.version > since)
            content = sa.select(directory.c.content).where(directory.c.version > since)
            if changed := self._connection.scalar(content):
                decoded(changed, Directory)  # a damaged one must not replace a host's
            rows = self._connection.execute(tables.execution_options(yield_per=100))
            files.update(latest, rows, changed)

    @cached_property
    def _next_version(self) -> int:
        """By the clock if possible, so that it is also higher than any that a restore took away."""
        return max(time.time_ns(), self.version() + 1)

    def _save(self, table: sa.Table, key: dict[str, str], **values: object) -> None:
        if not self._connection.execute(table.update().filter_by(**key).values(values)).rowcount:
            self._connection.execute(table.insert().values(key | values))
