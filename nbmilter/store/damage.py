"""Finding what is damaged anywhere in the ledger, and dropping it.

`signs` is the type of a user's signs, which the store does not otherwise know.
"""

from collections.abc import Iterator
from typing import NamedTuple

import sqlalchemy as sa
from msgspec.structs import replace

from nbmilter.store import schema
from nbmilter.store.ledger import DamagedLedgerError, Ledger
from nbmilter.store.sender_files import Directory
from nbmilter.store.senders import SenderLedger, decoded


class Repair(NamedTuple):
    votes: int  # dropped
    records: int  # dropped: the directory, a user's senders or a mailbox's state
    were_votes_altered: bool  # the checksum says so, and cannot say which


def require_whole(ledger: Ledger, signs: type) -> None:
    ledger.checked_votes()
    if ledger.damaged_features() or list(_undecodable(ledger.connection, signs)):
        raise DamagedLedgerError


def repair(ledger: Ledger, signs: type) -> Repair:
    connection, were_votes_altered = ledger.connection, False
    try:
        ledger.checked_votes()
    except DamagedLedgerError:
        were_votes_altered = True
    records = list(_undecodable(connection, signs))
    for key, value in records:
        connection.execute(key.table.delete().where(key == value))
    # Hosts keep only the files of the users in the directory, so a new one must name them all.
    senders = SenderLedger(connection)
    if any(key.table is schema.directory for key, _ in records):
        users = dict.fromkeys(connection.scalars(sa.select(schema.senders.c.name)), 0)
        senders.save_directory(replace(senders.directory(), users=users))
    for key, value in records:
        if key.table is schema.senders:
            senders.save(str(value), b"", b"")  # which empties the user's file on every host
    return Repair(ledger.repair(), len(records), were_votes_altered)


def _undecodable(
    connection: sa.Connection, signs: type
) -> Iterator[tuple[sa.Column[object], object]]:
    """The primary key of each such row: its column and its value."""
    shapes: list[tuple[sa.Column[bytes], type]] = [
        (schema.directory.c.content, Directory),
        (schema.senders.c.signs, signs),
        (schema.mailboxes.c.state, object),
    ]
    for column, shape in shapes:
        [key] = column.table.primary_key
        query = sa.select(key, column).where(column != b"").execution_options(yield_per=100)
        for value, packed in connection.execute(query):
            try:
                decoded(packed, shape)
            except DamagedLedgerError:
                yield key, value
