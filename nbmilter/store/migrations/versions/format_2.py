"""Votes become plain facts. Lessons and their weights are no longer stored, but follow from them.

A vote that format 1 had withdrawn or vouched for gets the act that says so.
"""

import sqlalchemy as sa
from alembic import op
from xxhash import xxh3_128_digest

revision = "2"
down_revision = "1"

_FIELDS = 7  # in format 1's features
_BATCH = 500


def upgrade() -> None:
    _make_acts()
    _remake_votes()
    _remake_runs()
    _make_senders()
    op.create_table(
        "overlooked",
        sa.Column("key", sa.LargeBinary, primary_key=True),
        sa.Column("at", sa.BigInteger, nullable=False),
    )
    _remake_features()
    with op.batch_alter_table("mailboxes") as mailboxes:
        mailboxes.drop_column("at")
        mailboxes.alter_column("memory", new_column_name="state")
    for table in ("lessons", "former_lessons", "horizons", "messages"):
        op.drop_table(table)


def _make_acts() -> None:
    op.create_table(
        "acts",
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        sa.Column("voter", sa.Text, primary_key=True),
        sa.Column("cast_in", sa.Integer, primary_key=True),
        sa.Column("run", sa.Integer, primary_key=True),
        sa.Column("act", sa.Text, primary_key=True),
    )
    op.execute(
        """INSERT INTO acts
        SELECT digest, voter, run, run,
            CASE state WHEN 'withdrawn' THEN 'withdraw' ELSE 'release' END
        FROM votes WHERE state = 'withdrawn' OR (state = 'active' AND vouched AND reason != 'learn')
        """
    )


def _make_senders() -> None:
    op.create_table(
        "senders",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False, index=True),
        sa.Column("published", sa.LargeBinary, nullable=False),
        sa.Column("signs", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "directory",
        sa.Column("version", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )


def _remake_votes() -> None:
    """The sender was not stored."""
    op.create_table(
        "new_votes",
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        sa.Column("arrived", sa.BigInteger, nullable=False),
        sa.Column("sender", sa.LargeBinary, nullable=False),
        sa.Column("origin", sa.LargeBinary, nullable=False),
        sa.Column("fields", sa.Integer, nullable=False),
        sa.Column("key", sa.LargeBinary, nullable=False),
        sa.Column("caption", sa.Text, nullable=False, server_default=""),
        sa.Column("voter", sa.Text, primary_key=True),
        sa.Column("run", sa.Integer, primary_key=True),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("score", sa.Double),
        sa.Column("at", sa.BigInteger, nullable=False),
    )
    copying = sa.text(
        f"""INSERT INTO new_votes
        SELECT digest, coalesce(nullif(delivered, 0), arrived, 0), :unknown,
            coalesce(origin, :unknown), {_FIELDS}, digest, '',
            voter, run, label, reason, score, at
        FROM votes LEFT JOIN messages USING (digest)
        """
    )
    op.execute(copying.bindparams(sa.bindparam("unknown", b"", sa.LargeBinary)))
    op.drop_table("votes")
    op.rename_table("new_votes", "votes")


def _remake_features() -> None:
    """They were named by their message's digest, and are now named by their own checksum."""
    features = op.create_table(
        "features",
        sa.Column("key", sa.LargeBinary, primary_key=True),
        sa.Column("packed", sa.LargeBinary, nullable=False),
    )
    connection, written = op.get_bind(), set[bytes]()
    digests = connection.scalars(sa.text("SELECT digest FROM messages")).all()
    reading = sa.text("SELECT digest, features FROM messages WHERE digest IN :batch")
    reading = reading.bindparams(sa.bindparam("batch", expanding=True))
    for start in range(0, len(digests), _BATCH):
        rows = connection.execute(reading, {"batch": digests[start : start + _BATCH]})
        read = [
            {"digest": digest, "key": xxh3_128_digest(packed), "packed": packed}
            for digest, packed in rows
        ]
        connection.execute(sa.text("UPDATE votes SET key = :key WHERE digest = :digest"), read)
        if new := {row["key"]: row["packed"] for row in read if row["key"] not in written}:
            connection.execute(features.insert(), [{"key": key, "packed": new[key]} for key in new])
            written.update(new)


def _remake_runs() -> None:
    op.add_column("runs", sa.Column("checksum", sa.BigInteger, nullable=False, server_default="0"))
    for name in ("ham", "spam", "held", "at_most", "undoes_from", "undoes_to"):
        op.add_column("runs", sa.Column(name, sa.Integer, nullable=False, server_default="0"))
    op.execute(
        """UPDATE runs SET
            ham = (SELECT count(*) FROM lessons WHERE label = 'ham'),
            spam = (SELECT count(*) FROM lessons WHERE label = 'spam')
        WHERE id = (SELECT max(id) FROM runs)
        """
    )
