"""A backup is a SQLite ledger in one file, whichever database the site uses.

It holds no model, which the ledger gives again. An older format is migrated as it is restored.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.labels import Label
from nbmilter.store import database, model_file, schema, state
from nbmilter.store.ledger import BATCH, DamagedLedgerError, Ledger

_CONTENT = [
    table
    for table in schema.metadata.sorted_tables
    if table not in (schema.version, schema.release, schema.models)
]


def save(settings: Settings, file: Path) -> dict[Label, int]:
    """Put a consistent copy in place whole, readable by its owner alone."""
    live = (database.sqlite_path(settings), model_file.path_in(settings.state))
    if file.resolve() in map(Path.resolve, live):
        raise Error(f"{file} is the live state; name another file")
    with _scratch_ledger(file.parent) as scratch:
        with database.reading(settings) as source, database.writing(scratch) as target:
            if not Ledger(source).last_run().id:
                raise Error(
                    f"nothing to back up: the ledger {database.describe(settings)} is empty"
                )
            _copy(source, target)
            _require_whole(Ledger(target))
            lessons = Ledger(target).last_run().lessons
        os.replace(database.sqlite_path(scratch), file)
    return lessons


def restore(settings: Settings, file: Path, *, replace: bool) -> None:
    """Make the ledger that of the backup, in one transaction. The model then lags it."""
    state.prepare(settings.state)
    with state.locked(settings.state), _scratch_ledger(settings.state) as scratch:
        copy = shutil.copyfile(file, database.sqlite_path(scratch))
        try:
            with database.writing(scratch) as source:
                is_backup = bool(Ledger(source).last_run().id)
                _require_whole(Ledger(source))
        except DamagedLedgerError:
            raise Error(f"the backup {file} is damaged") from None
        except Error as error:
            raise Error(str(error).replace(f"the ledger {copy}", f"the backup {file}")) from None
        if not is_backup:
            raise Error(f"{file} is not a backup made by `nbmilter backup`")
        with database.reading(scratch) as source, database.writing(settings) as target:
            if (held := sum(Ledger(target).last_run().lessons.values())) and not replace:
                raise Error(f"the ledger holds {held} lessons; --replace discards them")
            for table in (*_CONTENT, schema.models):
                target.execute(table.delete())
            _copy(source, target)


@contextmanager
def _scratch_ledger(parent: Path) -> Iterator[Settings]:
    if not parent.is_dir():
        raise Error(f"{parent} is not a folder")
    state.sweep(parent)
    with (
        tempfile.TemporaryDirectory(prefix=state.SCRATCH, dir=parent) as folder,
        state.holding(Path(folder, "lock")),
    ):
        yield Settings(state=Path(folder))


def _require_whole(ledger: Ledger) -> None:
    ledger.checked_votes()
    if ledger.damaged_features():
        raise DamagedLedgerError


def _copy(source: sa.Connection, target: sa.Connection) -> None:
    for table in _CONTENT:
        rows = source.execute(table.select().execution_options(yield_per=BATCH)).mappings()
        for batch in rows.partitions():
            target.execute(table.insert(), list(map(dict, batch)))
