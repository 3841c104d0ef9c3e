"""Which runs a rollback undoes. A rollback is itself a run, so it can be undone in its turn."""

from nbmilter.errors import Error
from nbmilter.store.ledger import Ledger
from nbmilter.store.votes import Run


def named(ledger: Ledger, name: str) -> Run:
    """By its number or its model's id. Run 0 is the empty ledger."""
    for run in reversed([Run(), *ledger.runs()]):
        if name.strip().lower() in (str(run.id), run.model):
            return run
    raise Error(f"{name} is no run or model; `nbmilter rollback --list` shows them")


def one_step_back(ledger: Ledger, fewest_lessons: int) -> Run:
    """The run before the last that still counts. It must not untrain the site unasked."""
    latest = max(ledger.runs_with_facts() - ledger.undone_runs(), default=0)
    earlier = [run for run in ledger.runs() if run.id < latest]
    # Runs from before format 2 did not record their numbers of lessons.
    if not earlier or (earlier[-1].at_most and min(earlier[-1].lessons.values()) < fewest_lessons):
        raise Error(
            "there is no earlier trained model to return to; "
            "`nbmilter rollback --to RUN` goes back even so, and run 0 is the empty one"
        )
    return earlier[-1]
