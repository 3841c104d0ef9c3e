"""The ledger's tables, the same on SQLite and PostgreSQL. None holds the text of any mail.

A change here needs a new FORMAT and a revision of that name in migrations/versions.
Times are seconds since the epoch.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

FORMAT = "1"

metadata = MetaData()

# One row. Every release reads these two tables first, so they never change.
version = Table("alembic_version", metadata, Column("version_num", String(32), primary_key=True))
release = Table("written_by", metadata, Column("release", Text, nullable=False))

runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("at", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),  # the command
    Column("model", Text, nullable=False),  # the id of the model that the lessons then gave
)

# Kept while a message has a vote that is not withdrawn, so a lesson outlives its mail.
# The columns are those of an Example, in order.
messages = Table(
    "messages",
    metadata,
    Column("arrived", BigInteger, nullable=False),
    Column("digest", LargeBinary, primary_key=True),
    Column("origin", LargeBinary, nullable=False),
    Column("features", LargeBinary, nullable=False),  # little-endian uint32
)

# Votes are appended. Of one voter's active votes on a message, the last counts.
votes = Table(
    "votes",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("voter", Text, primary_key=True),
    Column("run", Integer, primary_key=True),
    Column("label", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("score", Double),  # what the daemon gave the message, if it saw it
    Column("delivered", BigInteger, nullable=False),
    Column("vouched", Boolean, nullable=False),
    Index("votes_by_voter", "voter", "at"),
)

lessons = Table(
    "lessons",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("label", Text, nullable=False),
    Column("weight", Integer, nullable=False),
    Column("position", BigInteger, nullable=False),  # in the order of teaching
    Index("lessons_in_order", "label", "position"),
)

# The weight that a message had under a label it has lost. It gets the same if the label returns.
former_lessons = Table(
    "former_lessons",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("weight", Integer, nullable=False),
)

# What `retrain` has seen in each mailbox, so that it opens only what is new.
mailboxes = Table(
    "mailboxes",
    metadata,
    Column("address", LargeBinary, primary_key=True),
    Column("at", BigInteger, nullable=False),
    Column("memory", LargeBinary, nullable=False),
)

# The time of the last vote by a mailbox that has expired from the lessons of each label.
# Under "voter NAME", the time when that user last had lessons taken back.
horizons = Table(
    "horizons",
    metadata,
    Column("label", Text, primary_key=True),
    Column("at", BigInteger, nullable=False),
)

# The latest model, compressed, for the daemons on other hosts. Empty on SQLite.
models = Table(
    "models",
    metadata,
    Column("run", Integer, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
)
