"""Rolling back. A rollback is a run that undoes others, so it can be undone in its turn."""

from collections import Counter

from nbmilter.errors import Error
from nbmilter.labels import Label
from nbmilter.learning import policy
from nbmilter.learning.recording import Recorder
from nbmilter.store.votes import Run


def go_back_to(recorder: Recorder, name: str) -> Run:
    target = _named(recorder, name)
    recorder.undo(target.id + 1, recorder.previous.id)
    return target


def undo(recorder: Recorder, name: str) -> Run:
    run = _named(recorder, name)
    if not run.undoes_to and run.id not in recorder.ledger.runs_with_facts():
        raise Error(f"the ledger has nothing of run {run.id} that could be undone")
    recorder.undo(run.id, run.id)
    return run


def undo_the_latest(recorder: Recorder, fewest_lessons: int) -> Run:
    """The last run that still counts, unless that would untrain the site."""
    ledger = recorder.ledger
    if latest := max(ledger.runs_with_facts() - ledger.undone_runs(), default=0):
        run = undo(recorder, str(latest))
        left = Counter(policy.decided(policy.standing(recorder.votes)).values())
        if min(left[label] for label in Label) >= min(
            fewest_lessons, *recorder.previous.lessons.values()
        ):
            return run
    raise Error(
        "there is no earlier trained model to return to; "
        "`nbmilter rollback --to RUN` goes back even so, and run 0 is the empty one"
    )


def _named(recorder: Recorder, name: str) -> Run:
    """By its number or its model's id. Run 0 is the empty ledger."""
    for run in reversed([Run(), *recorder.ledger.runs()]):
        if name.strip().lower() in (str(run.id), run.model):
            return run
    raise Error(f"{name} is no run or model; `nbmilter rollback --list` shows them")
