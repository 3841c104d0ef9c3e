"""What all the connections of one worker share: the filter in force, the log and the metrics."""

import traceback

from nbmilter.errors import Error
from nbmilter.filter.decision import Filter
from nbmilter.labels import Verdict
from nbmilter.milter.session import Outcome, Session
from nbmilter.monitoring.logs import log
from nbmilter.monitoring.metrics import Meters


class Service:
    def __init__(self, mail_filter: Filter, meters: Meters) -> None:
        self.mail_filter = mail_filter
        self.meters = meters

    def session(self) -> Session:
        return Session(lambda: self.mail_filter)

    def record(self, outcome: Outcome) -> None:
        stamp, action = outcome.decision.stamp, outcome.decision.action
        verdict = stamp.verdict if stamp else "skipped"
        facts: dict[str, str | float] = {"queue_id": outcome.queue_id or "-", "verdict": verdict}
        if not stamp:
            facts["reason"] = outcome.decision.reason
        elif outcome.failure:
            facts["reason"] = _describe(outcome.failure)
            self.meters.errors["scan"].inc()
        else:
            facts["score"] = round(stamp.score, 2)
            self.meters.seconds.observe(outcome.seconds)
            if stamp.override:
                facts["rule"] = stamp.override
            elif verdict is not Verdict.UNTRAINED:
                self.meters.scores.observe(stamp.score)
        self.meters.messages[verdict, action].inc()
        facts |= {"action": action, "ms": round(outcome.seconds * 1000, 2)}
        log("error" if outcome.failure else "info", "message", **facts)

    def closed_early(self, kind: str, reason: str) -> None:
        self.meters.errors[kind].inc()
        log("warning", "connection closed", reason=reason)


def _describe(failure: Exception) -> str:
    """What and where. The text of a stray exception could quote the mail."""
    if isinstance(failure, Error):
        return str(failure)
    place = traceback.extract_tb(failure.__traceback__)[-1]
    return f"{type(failure).__name__} at {place.filename}:{place.lineno}"
