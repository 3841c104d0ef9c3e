"""Every check, in the order in which mail and lessons flow."""

from pathlib import Path

from nbmilter.config.load import find, load
from nbmilter.doctor import daemon, mailboxes, postfix, state
from nbmilter.doctor.finding import Check, Findings
from nbmilter.errors import Error

CONFIGURATION = Check("configuration")


def examine(config: Path | None, postfix_config: Path | None) -> Findings:
    try:
        settings = load(config)
    except Error as error:
        yield CONFIGURATION.failed(str(error), "Correct it. No other check can run until then.")
        return
    yield CONFIGURATION.ok(str(find(config) or "no file, so the defaults"))
    yield state.ownership(settings.state)
    lessons, model_id = state.lessons(settings)
    yield lessons
    yield daemon.handshake(settings, model_id)
    yield from postfix.examine(settings, postfix_config)
    yield daemon.traffic(settings)
    yield from mailboxes.examine(settings)
    yield state.last_retrain(settings)
