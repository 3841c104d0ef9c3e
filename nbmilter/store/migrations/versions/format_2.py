"""Votes become plain facts. Lessons and their weights are no longer stored, but follow from them.

A vote that format 1 had withdrawn or vouched for gets the act that says so.
"""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

_FIELDS = 7  # in format 1's features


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
    with op.batch_alter_table("messages") as messages:
        messages.drop_column("arrived")
        messages.drop_column("origin")
        messages.alter_column("digest", new_column_name="key")
        messages.alter_column("features", new_column_name="packed")
    op.rename_table("messages", "features")
    with op.batch_alter_table("mailboxes") as mailboxes:
        mailboxes.drop_column("at")
        mailboxes.alter_column("memory", new_column_name="state")
    for table in ("lessons", "former_lessons", "horizons"):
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
    """The sender was not stored, and features were named by the message's digest."""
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


def _remake_runs() -> None:
    for name in ("ham", "spam", "held", "at_most", "undoes_from", "undoes_to"):
        op.add_column("runs", sa.Column(name, sa.Integer, nullable=False, server_default="0"))
    op.execute(
        """UPDATE runs SET
            ham = (SELECT count(*) FROM lessons WHERE label = 'ham'),
            spam = (SELECT count(*) FROM lessons WHERE label = 'spam')
        WHERE id = (SELECT max(id) FROM runs)
        """
    )
