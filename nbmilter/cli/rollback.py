import time

import click

from nbmilter.cli import FAILED
from nbmilter.cli._options import examples, json_option, with_settings
from nbmilter.cli._terminal import print_json, print_table
from nbmilter.config.settings import Settings


@examples("nbmilter rollback", "nbmilter rollback --list", "nbmilter rollback --to 41")
@click.option("--to", metavar="RUN|MODEL", help="Else just before the last run that taught.")
@click.option("--list", "listing", is_flag=True, help="Only show the runs and their models.")
@json_option
@with_settings
def command(settings: Settings, to: str | None, listing: bool, as_json: bool) -> None:
    """Return to an earlier model.

    Every later active vote is withdrawn for good, those of `learn` too, and `retrain` does not cast
    them again. Lessons that were forgotten, held or expired since do not come back, and
    if that keeps it from reaching the model that --to names, it exits 2.
    """
    from nbmilter.learning.rollback import roll_back
    from nbmilter.learning.training import training
    from nbmilter.store import model_file

    if listing:
        _list_runs(settings, as_json)
        return
    with training(settings, "rollback") as trainer:
        target, withdrawn = roll_back(trainer, to)
    model = model_file.load(settings.state).id
    exact = model == target.model or target.id == 0
    if as_json:
        print_json({"run": target.id, "withdrawn": withdrawn, "model": model, "exact": exact})
    else:
        print(f"Withdrew the {withdrawn} votes cast after run {target.id}. The model is {model}.")
    if not (exact or as_json):
        print(f"It lacks the lessons of {target.model} that were withdrawn, held or expired since.")
    if to and not exact:
        raise SystemExit(FAILED)


def _list_runs(settings: Settings, as_json: bool) -> None:
    from nbmilter.store import database
    from nbmilter.store.ledger import Ledger

    with database.reading(settings) as connection:
        runs = Ledger(connection).runs()
    if as_json:
        for run in runs:
            print_json(run._asdict())
        return
    rows = [(r.id, time.strftime("%F %T", time.localtime(r.at)), r.kind, r.model) for r in runs]
    print_table(("run", "time", "command", "model"), rows)
