import time
from typing import Any

from nbmilter.cli._options import examples, json_option, with_settings
from nbmilter.cli._terminal import print_json
from nbmilter.config.settings import Settings
from nbmilter.labels import Label

_GROWN = 1000  # lessons of each label


@examples("nbmilter status", "nbmilter status --json")
@json_option
@with_settings
def command(settings: Settings, as_json: bool) -> None:
    """Show the lessons held, the model in use, and what users have had to correct."""
    from nbmilter.filter.scanner import Scanner
    from nbmilter.monitoring.report import reject_thresholds
    from nbmilter.store import corrections, database, last_run, model_file
    from nbmilter.store.ledger import Ledger

    with database.reading(settings) as connection:
        ledger = Ledger(connection)
        last, corrected = ledger.last_run(), corrections.count(ledger, time.time())
    lessons, scores = last.lessons, corrected.rescued_scores
    retrained = last_run.read(settings.state) or last_run.LastRun()
    thresholds = reject_thresholds(settings)
    feedback = {
        "rescued": corrected.rescued,
        "reported": corrected.reported,
        "held": last.held,
        "days": corrections.DAYS,
        "rescued_in_ledger": len(scores),
        "would_bounce": {f"{at:g}": sum(score >= at for score in scores) for at in thresholds},
        "last_retrain": retrained.last_retrain or None,
    }
    scanner = Scanner(settings, model_file.load(settings.state))
    model, missing = scanner.model, scanner.missing_lessons()
    is_young = min(model.lessons.values()) < _GROWN
    if as_json:
        print_json(
            {
                "ham": lessons[Label.HAM],
                "spam": lessons[Label.SPAM],
                "model": model.id if model.run else None,
                "published": model.published or None,
                "up_to_date": model.id == last.model,
                "trained": scanner.is_trained,
                "young": is_young,
                "missing": missing,
                "state": str(settings.state),
                "ledger": database.describe(settings),
                **feedback,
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
    elif is_young:
        print(f"The model is young. Below {_GROWN} lessons of each label it is more careful,")
        print("and lets more spam through.")
    if scanner.is_trained and settings.thresholds.reject is not None and not scanner.may_reject:
        print(f"Nothing is rejected below {settings.minimum_lessons.reject} lessons of each label.")
    _print_feedback(feedback)


def _print_feedback(feedback: dict[str, Any]) -> None:
    when = feedback["last_retrain"]
    ran = time.strftime("%F %T", time.localtime(when)) if when else "never run on this host"
    print(f"Retrain:  {ran}")
    if feedback["held"]:
        print(f"Held:     {feedback['held']} votes that look wrong; see `nbmilter lessons --held`")
    print(
        "Users:    rescued {rescued} flagged messages and reported {reported} missed spam "
        "in {days} days".format_map(feedback)
    )
    if rescued := feedback["rescued_in_ledger"]:
        print(f"Of the {rescued} rescued messages in the ledger, thresholds.reject would bounce:")
        for threshold, count in feedback["would_bounce"].items():
            print(f"  {count} at {threshold}")
