"""Transactions on the ledger, in SQLite or PostgreSQL. All that differs between the two is here.

Any failure of the database leaves as an Error that shows no password and no query.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import zip_longest
from pathlib import Path

import msgspec
import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from nbmilter import __version__
from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.store import schema, state
from nbmilter.store.ledger import DamagedLedgerError

_WRITER_LOCK = int.from_bytes(b"nbmilter")
_SQLITE_WAIT_SECONDS = 600
_MALFORMED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SPARSE = 0.25  # the share of free pages at which the file is worth shrinking
# libpq would otherwise wait for minutes or hours on a server that has gone silent.
_LIBPQ_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
    "application_name": "nbmilter",
    "client_encoding": "utf8",  # or a database in SQL_ASCII would give bytes for text
}


class MalformedLedgerError(DamagedLedgerError):
    """SQLite cannot find its way through the file, so no repair can."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(
            f"move {sqlite_path(settings)} away and start from nothing with `nbmilter rebuild`, "
            "since the file is past repair"
        )


def sqlite_path(settings: Settings) -> Path:
    return settings.state / "ledger.sqlite"


def describe(settings: Settings) -> str:
    if not settings.database:
        return str(sqlite_path(settings))
    found = _parameters(settings)
    hosts = zip_longest(found.get("host", "").split(","), found.get("port", "").split(","))
    places = ",".join(f"{host or ''}:{port}" if port else host for host, port in hosts)
    user = f"{found['user']}@" if "user" in found else ""
    return f"postgresql://{user}{places}/{found.get('dbname', '')}"


@contextmanager
def reading(settings: Settings) -> Iterator[sa.Connection]:
    """A consistent view. A ledger not yet made reads as empty.

    It needs only read access, except that a SQLite ledger of an older format is migrated first.
    """
    if settings.database or _exists(sqlite_path(settings)):
        if not settings.database:
            _migrate_sqlite(settings)
        with _transaction(settings, "REPEATABLE READ") as connection:
            if stored := _stored_format(connection):
                _require_current(stored, connection, settings)
                yield connection
                return
    with sa.create_engine("sqlite://", poolclass=sa.NullPool).begin() as connection:
        schema.metadata.create_all(connection)
        yield connection


@contextmanager
def writing(settings: Settings, *, migrate: bool = False) -> Iterator[sa.Connection]:
    """The only writer's transaction. The caller holds `state.locked`.

    An empty database is set up. A shared one is migrated only if `migrate` asks for it.
    """
    if not settings.database:
        state.open_owned(sqlite_path(settings)).close()
    with _transaction(settings, "READ COMMITTED") as connection:
        if settings.database:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_WRITER_LOCK)))
        stored = _stored_format(connection)
        if not stored:
            schema.metadata.create_all(connection)
            connection.execute(schema.version.insert().values(version_num=schema.FORMAT))
            connection.execute(schema.release.insert().values(release=__version__))
        elif _is_older(stored) and (migrate or not settings.database):
            from nbmilter.store.migrations import upgrade

            upgrade(connection)
            connection.execute(schema.release.update().values(release=__version__))
        else:
            _require_current(stored, connection, settings)
        yield connection


def compact(settings: Settings, *, if_sparse: bool = False) -> None:
    """Write a SQLite ledger afresh, without what was deleted. The caller holds `state.locked`."""
    if settings.database:
        return
    with _connection(settings, "AUTOCOMMIT") as connection:
        free, pages = (
            connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
            for name in ("freelist_count", "page_count")
        )
        if not if_sparse or free > pages * _SPARSE:
            connection.exec_driver_sql("VACUUM")


def inspect_file(settings: Settings) -> bool:
    """Check the structure of the SQLite file, and say whether it has runs. It migrates nothing."""
    if not _exists(sqlite_path(settings)):
        return False
    with _transaction(settings, "REPEATABLE READ") as connection:
        if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
            raise MalformedLedgerError(settings)
        has_table = sa.inspect(connection).has_table(schema.runs.name)
        return has_table and bool(connection.scalar(sa.select(sa.func.max(schema.runs.c.id))))


def _migrate_sqlite(settings: Settings) -> None:
    with _transaction(settings, "REPEATABLE READ") as connection:
        stored = _stored_format(connection)
    if stored and _is_older(stored) and os.access(settings.state, os.W_OK):
        with state.locked(settings.state), writing(settings):
            pass


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except PermissionError:
        raise Error(f"cannot read {path.parent}; run this as its owner or as root") from None


def _stored_format(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(schema.version.name):
        return None
    return connection.scalar(sa.select(schema.version))


def _is_older(stored: str) -> bool:
    return stored.isdigit() and int(stored) < int(schema.FORMAT)


def _require_current(stored: str, connection: sa.Connection, settings: Settings) -> None:
    if stored != schema.FORMAT:
        writer = connection.scalar(sa.select(schema.release))
        fix = "run `nbmilter migrate`" if _is_older(stored) else "it is newer, so upgrade nbmilter"
        raise Error(
            f"the ledger {describe(settings)} has format {stored}, from nbmilter {writer}; "
            f"this is {__version__}, which uses format {schema.FORMAT}: {fix}"
        )


@contextmanager
def _transaction(settings: Settings, isolation: str) -> Iterator[sa.Connection]:
    with _connection(settings, isolation) as connection:
        if not settings.database:
            connection.exec_driver_sql("BEGIN")  # the driver would wait for the first write
        yield connection


@contextmanager
def _connection(settings: Settings, isolation: str) -> Iterator[sa.Connection]:
    try:
        with _engine(settings, isolation).begin() as connection:
            yield connection
    except msgspec.DecodeError:  # of a row whose content only its reader understands
        raise DamagedLedgerError from None
    except DBAPIError as error:
        if getattr(error.orig, "sqlite_errorcode", 0) & 0xFF in _MALFORMED:
            raise MalformedLedgerError(settings) from None
        cause = str(error.orig).strip().partition("\n")[0]
        raise Error(f"the ledger {describe(settings)}: {cause}") from None


def _engine(settings: Settings, isolation: str) -> sa.Engine:
    if not settings.database:
        url = sa.URL.create("sqlite", database=str(sqlite_path(settings)))
        options = {"timeout": _SQLITE_WAIT_SECONDS}
        engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=options)
        sa.event.listen(engine, "connect", _read_any_text)
        return engine
    # PgBouncer gives each transaction another connection, which has prepared nothing.
    arguments = {**_parameters(settings), "prepare_threshold": None}
    return sa.create_engine(
        "postgresql+psycopg://",
        poolclass=sa.NullPool,
        isolation_level=isolation,
        connect_args=arguments,
    )


def _read_any_text(connection: sqlite3.Connection, _: object) -> None:
    """One bad byte would make a whole table unreadable. The checksum tells whether it matters."""
    connection.text_factory = partial(str, encoding="utf-8", errors="replace")


def _parameters(settings: Settings) -> dict[str, str]:
    """As libpq reads the URL."""
    try:
        from psycopg import ProgrammingError
        from psycopg.conninfo import conninfo_to_dict
    except ImportError:
        raise Error("`database` needs the postgresql extra: pip install '.[postgresql]'") from None
    try:
        given = {
            name: str(value) for name, value in conninfo_to_dict(str(settings.database)).items()
        }
    except ProgrammingError:  # its text would quote the password
        raise Error("database: libpq cannot read this URL; check what follows the ?") from None
    if not given.get("port", "").replace(",", "0").isdigit() and given.get("port"):
        raise Error("database: the port is not a number")
    several = {"target_session_attrs": "primary"} if "," in given.get("host", "") else {}
    return _LIBPQ_DEFAULTS | several | given
