"""What the connections of one worker share: the filter, the log, the metrics and the history."""

from collections.abc import Callable

from nbmilter.filter.correspondents import Letter
from nbmilter.filter.decision import Filter
from nbmilter.labels import Verdict
from nbmilter.milter.session import Outcome, Session
from nbmilter.monitoring.history_writer import Writer
from nbmilter.monitoring.logs import describe, log
from nbmilter.monitoring.metrics import Meters


class Service:
    def __init__(self, mail_filter: Filter, meters: Meters, note: Callable[[Letter], None]) -> None:
        """`note` takes each outgoing letter, and must not wait."""
        self._note = note
        self.mail_filter = mail_filter
        self.meters = meters
        self.history = Writer(lambda: self.mail_filter.settings, meters.errors["history"].inc)

    def session(self) -> Session:
        return Session(lambda: self.mail_filter)

    def record(self, outcome: Outcome) -> None:
        decision = outcome.decision
        stamp, action, failure = decision.stamp, decision.action, decision.failure
        verdict = stamp.verdict if stamp else "skipped"
        facts: dict[str, str | float] = {"queue_id": outcome.queue_id or "-", "verdict": verdict}
        if not stamp:
            facts["reason"] = decision.reason
        elif verdict is not Verdict.ERROR:
            facts["score"] = round(stamp.score, 2)
            self.meters.seconds.observe(outcome.seconds)
            self.meters.decisions[stamp.override or "model"].inc()
            if stamp.override:
                facts["rule"] = stamp.override
            elif verdict is not Verdict.UNTRAINED:
                self.meters.scores.observe(stamp.score)
        if failure:
            facts["reason"] = describe(failure)
            self.meters.errors["scan"].inc()
        if outcome.entry:
            self.history.add(*outcome.entry)
        if outcome.letter:
            self._note(outcome.letter)
        self.meters.messages[verdict, action].inc()
        facts |= {"action": action, "ms": round(outcome.seconds * 1000, 2)}
        log("error" if failure else "info", "message", **facts)

    def closed_early(self, kind: str, reason: str) -> None:
        self.meters.errors[kind].inc()
        log("warning", "connection closed", reason=reason)
