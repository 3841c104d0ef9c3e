"""The ledger's tables, the same on SQLite and PostgreSQL. None holds a subject or a body.

A change here needs a new FORMAT and a revision of that name in migrations/versions.
Times are seconds since the epoch.
"""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

FORMAT = "2"

metadata = MetaData()

# One row. Every release reads these two tables first, so they never change.
version = Table("alembic_version", metadata, Column("version_num", String(32), primary_key=True))
release = Table("written_by", metadata, Column("release", Text, nullable=False))

# The columns are those of a Run, in order.
runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("at", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("model", Text, nullable=False),
    *(
        Column(name, Integer, nullable=False, server_default="0")
        for name in ("ham", "spam", "held", "at_most", "undoes_from", "undoes_to")
    ),
    Column("checksum", BigInteger, nullable=False, server_default="0"),
)

# Votes are appended. Only the columns of the Copy ever change, when a better copy turns up.
votes = Table(
    "votes",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("arrived", BigInteger, nullable=False),
    Column("sender", LargeBinary, nullable=False),
    Column("origin", LargeBinary, nullable=False),
    Column("fields", Integer, nullable=False),
    Column("key", LargeBinary, nullable=False),
    Column("caption", Text, nullable=False, server_default=""),
    Column("voter", Text, primary_key=True),
    Column("run", Integer, primary_key=True),
    Column("label", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("score", Double),
    Column("at", BigInteger, nullable=False),
)

# What the administrator did to a vote, and in which run.
acts = Table(
    "acts",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("voter", Text, primary_key=True),
    Column("cast_in", Integer, primary_key=True),
    Column("run", Integer, primary_key=True),
    Column("act", Text, primary_key=True),
)

# Kept while a vote names them, so a lesson outlives its mail. The key is their checksum.
features = Table(
    "features",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    Column("packed", LargeBinary, nullable=False),  # little-endian uint32
)

# Flagged mail that a user read and kept, by the key of its features. It teaches nothing.
overlooked = Table(
    "overlooked",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    Column("at", BigInteger, nullable=False),
)

# What `retrain` has seen in each mailbox, so that it opens only what is new.
mailboxes = Table(
    "mailboxes",
    metadata,
    Column("address", LargeBinary, primary_key=True),
    Column("state", LargeBinary, nullable=False),
)

# Each user's senders. `published` is the content of the user's file on every host.
senders = Table(
    "senders",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", BigInteger, nullable=False, index=True),
    Column("published", LargeBinary, nullable=False),
    Column("signs", LargeBinary, nullable=False),
)

# One row, which says whose each address is.
directory = Table(
    "directory",
    metadata,
    Column("version", BigInteger, primary_key=True, autoincrement=False),
    Column("content", LargeBinary, nullable=False),
)

# The latest model, compressed, for the daemons on other hosts. Empty on SQLite.
models = Table(
    "models",
    metadata,
    Column("run", Integer, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
)
