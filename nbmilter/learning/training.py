"""One run of a `Trainer`: one transaction, and then the model that it publishes.

At the end of a run the counts are exactly the sum of the ledger's lessons. A run that fails or is
killed leaves the old model serving, and if it had committed, the next run publishes its model.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from msgspec.structs import replace

from nbmilter.classifier.bayes import Counts
from nbmilter.classifier.model import Model
from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.labels import Label
from nbmilter.learning.trainer import Trainer
from nbmilter.store import corrections, database, last_run, model_file, shared_model, state
from nbmilter.store.ledger import Ledger, Run
from nbmilter.store.model_file import DamagedModelError


@contextmanager
def training(settings: Settings, kind: str, *, afresh: bool = False) -> Iterator[Trainer]:
    """Wait for other trainers, run the block, and publish. An exception undoes all of it.

    `afresh` trusts no model, and counts the ledger's lessons again.
    """
    state.prepare(settings.state)
    with state.locked(settings.state):
        with ExitStack() as after_commit, database.writing(settings) as connection:
            ledger, local = Ledger(connection), _local_model(settings)
            base = None if afresh else _current_model(ledger, local)
            trainer = Trainer(
                ledger,
                base.counts if base else _recount(ledger),
                ledger.last_run().id + 1,
                last_run.read(settings.state) or last_run.LastRun(),
            )
            yield trainer
            trainer.even_out()
            if local and trainer.run == 1 and not afresh:
                _require_no_loss(local, trainer.counts, settings)
            model = base if base and not trainer.changed else _record(trainer, kind, base, settings)
            figures = corrections.figures(connection, time.time())._asdict()
            if model is not local:
                # Written now, so that a full disk undoes the run, and put in place after it.
                path = model_file.path_in(settings.state)
                file = after_commit.enter_context(state.replacing(path))
                model_file.write(file, model)
                state.sync(file)
        last_run.write(settings.state, replace(trainer.report, last_run=time.time(), **figures))


def rebuild(settings: Settings, kind: str = "rebuild") -> dict[Label, int]:
    """Publish the model afresh from the ledger, and return the numbers of lessons."""
    with training(settings, kind, afresh=True) as trainer:
        return trainer.counts.lessons


def _require_no_loss(local: Model, counts: Counts, settings: Settings) -> None:
    """A ledger that was lost, or is the wrong one, must not quietly untrain the site."""
    before, after = (min(each.lessons.values()) for each in (local.counts, counts))
    if after < settings.minimum_lessons.tag <= before:
        raise Error(
            f"the ledger {database.describe(settings)} is empty, but the model in use is trained; "
            "`nbmilter restore` a backup, or run `nbmilter rebuild` to start again from nothing"
        )


def _record(trainer: Trainer, kind: str, base: Model | None, settings: Settings) -> Model:
    """Enter the run in the ledger, and return the model that now stands."""
    model = model_file.seal(trainer.counts, trainer.calibrate(), trainer.run)
    trainer.ledger.add_run(Run(trainer.run, int(time.time()), kind, model.id))
    if base and base.id == model.id:
        return base
    if settings.database:
        shared_model.upload(trainer.ledger.connection, model)
    return model


def _local_model(settings: Settings) -> Model | None:
    with suppress(DamagedModelError):
        return model_file.load(settings.state)
    return None


def _current_model(ledger: Ledger, local: Model | None) -> Model | None:
    """The model of the ledger's last run, if this host or the database has it whole."""
    last = ledger.last_run()
    if local and local.id == last.model:
        return local
    if shared_model.offered_id(ledger.connection) == last.model:
        with suppress(DamagedModelError):
            return shared_model.download(ledger.connection)
    return None


def _recount(ledger: Ledger) -> Counts:
    counts = Counts()
    for lesson in ledger.all_lessons():
        counts.add(lesson)
    return counts
