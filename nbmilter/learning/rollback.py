"""Going back to an earlier model, by withdrawing the active votes of the runs that followed it.

The withdrawn votes stay in the ledger, which keeps `retrain` from casting them again.
"""

from itertools import pairwise
from typing import NamedTuple

from nbmilter.errors import Error
from nbmilter.learning.trainer import Trainer
from nbmilter.store.ledger import Ledger, Run
from nbmilter.store.selection import Selection, active_runs
from nbmilter.store.votes import VoteState


class Rollback(NamedTuple):
    target: Run
    withdrawn: int


def roll_back(trainer: Trainer, to: str | None = None) -> Rollback:
    """`to` is a run's number or a model's id. Without it, undo the last run that taught."""
    target = _named(trainer.ledger, to) if to else _previous(trainer.ledger)
    withdrawn, _ = trainer.withdraw(Selection(states=[VoteState.ACTIVE], after_run=target.id))
    return Rollback(target, withdrawn)


def _runs(ledger: Ledger) -> list[Run]:
    """From run 0, the empty model, unless the earliest runs have expired."""
    runs = ledger.runs()
    return [Run(), *runs] if runs and runs[0].id == 1 else runs


def _named(ledger: Ledger, name: str) -> Run:
    for run in reversed(_runs(ledger)):
        if name.strip().lower() in (str(run.id), run.model):
            return run
    raise Error(f"{name} is no run or model; `nbmilter rollback --list` shows them")


def _previous(ledger: Ledger) -> Run:
    runs, standing = _runs(ledger), active_runs(ledger.connection)
    for before, run in reversed(list(pairwise(runs))):
        if run.id in standing and run.model != before.model:
            return before
    raise Error("there is no earlier model to return to")
