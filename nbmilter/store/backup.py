"""A backup is a SQLite ledger in one file, whichever database the site uses.

It holds no model, which the ledger gives again. An older format is migrated as it is restored.
"""

import os
import shutil
import tempfile
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.labels import Label
from nbmilter.store import damage, database, model_file, schema, state
from nbmilter.store.ledger import BATCH, DamagedLedgerError, Ledger

_CONTENT = [
    table
    for table in schema.metadata.sorted_tables
    if table not in (schema.version, schema.release, schema.models)
]


def save(settings: Settings, file: Path, signs: type) -> dict[Label, int]:
    """Put a consistent copy in place whole, readable by its owner alone."""
    live = (database.sqlite_path(settings), model_file.path_in(settings.state))
    if file.resolve() in map(Path.resolve, live):
        raise Error(f"{file} is the live state; name another file")
    with _scratch_ledger(file.parent, file) as scratch:
        with database.writing(scratch) as target:
            _copy(settings, target)
            if not (last := Ledger(target).last_run()).id:
                raise Error(
                    f"nothing to back up: the ledger {database.describe(settings)} is empty"
                )
            damage.require_whole(Ledger(target), signs)
        os.replace(database.sqlite_path(scratch), file)
    return last.lessons


def restore(settings: Settings, file: Path, signs: type, *, replace: bool) -> None:
    """Make the ledger that of the backup, in one transaction. The model then lags it."""
    state.prepare(settings.state)
    with state.locked(settings.state), _scratch_ledger(settings.state, file) as scratch:
        shutil.copyfile(file, database.sqlite_path(scratch))
        try:
            if not database.inspect_file(scratch):
                raise Error(f"{file} is not a backup made by `nbmilter backup`")
            with database.writing(scratch) as source:
                damage.require_whole(Ledger(source), signs)
        except DamagedLedgerError:
            raise Error(f"the backup {file} is damaged") from None
        if replace and not settings.database:
            try:
                database.inspect_file(settings)
            except database.MalformedLedgerError:  # no transaction could empty it
                database.sqlite_path(settings).unlink()
        with database.writing(settings) as target:
            if not replace and (held := sum(Ledger(target).last_run().lessons.values())):
                raise Error(f"the ledger holds {held} lessons; --replace discards them")
            for table in (*_CONTENT, schema.models):
                target.execute(table.delete())
            _copy(scratch, target)


@contextmanager
def _scratch_ledger(parent: Path, file: Path) -> Iterator[Settings]:
    """It stands for the backup `file`, and errors call it that."""
    if not parent.is_dir():
        raise Error(f"{parent} is not a folder")
    state.sweep(parent)
    with (
        tempfile.TemporaryDirectory(prefix=state.SCRATCH, dir=parent) as folder,
        state.holding(Path(folder, "lock")),
    ):
        scratch = Settings(state=Path(folder))
        try:
            yield scratch
        except Error as error:
            name = f"the ledger {database.describe(scratch)}"
            raise Error(str(error).replace(name, f"the backup {file}")) from None


def _copy(source: Settings, target: sa.Connection) -> None:
    with closing(_batches(source)) as batches:
        for table, rows in batches:
            target.execute(table.insert(), rows)


def _batches(source: Settings) -> Generator[tuple[sa.Table, list[dict[str, object]]]]:
    """A generator, so that a failure to read is the source's and one to write is the target's."""
    with database.reading(source) as connection:
        for table in _CONTENT:
            rows = connection.execute(table.select().execution_options(yield_per=BATCH)).mappings()
            for batch in rows.partitions():
                yield table, list(map(dict, batch))
