"""What `retrain` remembers of each mailbox. The store keeps the bytes and does not read them."""

import os
from collections.abc import Collection, Mapping

import sqlalchemy as sa

from nbmilter.store.ledger import batches
from nbmilter.store.schema import mailboxes


def load(connection: sa.Connection, addresses: Collection[str]) -> dict[str, bytes]:
    query = sa.select(mailboxes.c.address, mailboxes.c.memory)
    return {
        os.fsdecode(address): memory
        for batch in batches(map(os.fsencode, addresses))
        for address, memory in connection.execute(query.where(mailboxes.c.address.in_(batch)))
    }


def save(connection: sa.Connection, memories: Mapping[str, bytes], now: int) -> None:
    for batch in batches(memories.items()):
        rows = [
            {"address": os.fsencode(name), "at": now, "memory": memory} for name, memory in batch
        ]
        addresses = [row["address"] for row in rows]
        connection.execute(mailboxes.delete().where(mailboxes.c.address.in_(addresses)))
        connection.execute(mailboxes.insert(), rows)
