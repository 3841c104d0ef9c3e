"""Alembic revisions, each named by the format that it leads to."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

from nbmilter.store import schema

FOLDER = Path(__file__).parent


def upgrade(connection: Connection) -> None:
    """Bring the ledger to the current format, inside the caller's transaction."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, schema.FORMAT)
