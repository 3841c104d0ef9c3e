import time

import click

from nbmilter.cli import FAILED
from nbmilter.cli._options import examples, json_option, with_settings
from nbmilter.cli._terminal import lessons_text, print_json, print_table
from nbmilter.config.settings import Settings


@examples(
    "nbmilter rollback",
    "nbmilter rollback --list",
    "nbmilter rollback --to 41",
    "nbmilter rollback --undo 43",
)
@click.option("--to", metavar="RUN|MODEL", help="Else undo the last run that still counts.")
@click.option("--undo", metavar="RUN", help="Undo only this run, which may be a rollback.")
@click.option("--list", "listing", is_flag=True, help="Only show the runs and their models.")
@json_option
@with_settings
def command(
    settings: Settings, to: str | None, undo: str | None, listing: bool, as_json: bool
) -> None:
    """Return to an earlier model.

    Whatever the later runs did no longer counts, be it `learn`, `retrain`, `forget`, `release` or
    another rollback, and `retrain` does not cast their votes again. If that does not give exactly
    the model that --to names, it exits 2.
    """
    from nbmilter.learning import undoing
    from nbmilter.learning.recording import recording

    if sum(map(bool, (to, undo, listing))) > 1:
        raise click.UsageError("Give only one of --to, --undo and --list.")
    if listing:
        _list_runs(settings, as_json)
        return
    with recording(settings, "rollback") as recorder:
        before = sum(not vote.is_withdrawn for vote in recorder.votes)
        if to:
            target = undoing.go_back_to(recorder, to)
        elif undo:
            target = undoing.undo(recorder, undo)
        else:
            target = undoing.undo_the_latest(recorder, settings.minimum_lessons.tag)
        withdrawn = max(before - sum(not vote.is_withdrawn for vote in recorder.votes), 0)
    run = recorder.run
    exact = not to or run.model == target.model or target.id == 0
    if as_json:
        print_json(
            {
                "run": target.id if to else target.id - 1,
                "withdrawn": withdrawn,
                "model": run.model,
                "exact": exact,
            }
        )
    else:
        done = f"Went back to run {target.id}" if to else f"Undid run {target.id}"
        print(f"{done}. The model is {run.model}, with {lessons_text(run.lessons)}.")
        if not exact:
            print(f"It is not {target.model}: the release or the settings have changed since,")
            print("or `retrain` has since dropped some of its votes or read their mail again.")
        print(f"To undo this: nbmilter rollback --undo {run.id}")
    if not exact:
        raise SystemExit(FAILED)


def _list_runs(settings: Settings, as_json: bool) -> None:
    from nbmilter.store import database
    from nbmilter.store.ledger import Ledger

    with database.reading(settings) as connection:
        ledger = Ledger(connection)
        runs, undone = ledger.runs(), ledger.undone_runs()
    if as_json:
        for run in runs:
            facts = {"id": run.id, "at": run.at, "kind": run.kind, "model": run.model}
            print_json(facts | {"undone": run.id in undone})
        return
    rows = [
        (
            run.id,
            time.strftime("%F %T", time.localtime(run.at)),
            run.kind,
            run.model,
            "undone" if run.id in undone else "",
        )
        for run in runs
    ]
    print_table(("run", "time", "command", "model", ""), rows)
