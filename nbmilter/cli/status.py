import time

from nbmilter.cli._options import examples, json_option, with_settings
from nbmilter.cli._terminal import print_json
from nbmilter.config.settings import Settings
from nbmilter.labels import Label


@examples("nbmilter status", "nbmilter status --json")
@json_option
@with_settings
def command(settings: Settings, as_json: bool) -> None:
    """Show the lessons held and the model in use."""
    from nbmilter.scanner import Scanner
    from nbmilter.store import database, model_file
    from nbmilter.store.ledger import Ledger

    with database.reading(settings) as connection:
        ledger = Ledger(connection)
        lessons, last = ledger.lesson_counts(), ledger.last_run()
    scanner = Scanner(settings, model_file.load(settings.state))
    model, missing = scanner.model, scanner.missing_lessons()
    if as_json:
        print_json(
            {
                "ham": lessons[Label.HAM],
                "spam": lessons[Label.SPAM],
                "model": model.id if model.run else None,
                "published": model.published or None,
                "up_to_date": model.id == last.model,
                "trained": scanner.is_trained,
                "missing": missing,
                "state": str(settings.state),
                "ledger": database.describe(settings),
            }
        )
        return
    print(f"State:    {settings.state}")
    print(f"Ledger:   {database.describe(settings)}")
    print(f"Lessons:  {lessons[Label.HAM]} ham, {lessons[Label.SPAM]} spam")
    published = time.strftime(", published %F %T", time.localtime(model.published))
    print(f"Model:    {model.id}{published if model.run else ''}")
    if model.id != last.model:
        print(f"          The ledger is at {last.model}. `nbmilter rebuild` publishes it here.")
    if not scanner.is_trained:
        needed = " and ".join(f"{count} more {label}" for label, count in missing.items() if count)
        print(f"Mail passes as untrained. The model needs {needed}.")
    elif settings.thresholds.reject is not None and not scanner.may_reject:
        print(f"Nothing is rejected below {settings.minimum_lessons.reject} lessons of each label.")
