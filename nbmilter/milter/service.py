"""What the connections of one worker share: the filter, the log, the metrics and the history.

A quiet worker takes note of each message at once. A busy one does so for a few messages together,
which costs much less.
"""

import threading
from collections.abc import Callable

from nbmilter.filter import reports
from nbmilter.filter.correspondents import Letter, letter
from nbmilter.filter.decision import Filter
from nbmilter.labels import Verdict
from nbmilter.mail import outgoing
from nbmilter.milter import history_record
from nbmilter.milter.session import Outcome, Session
from nbmilter.milter.wire import PROBE
from nbmilter.monitoring import logs
from nbmilter.monitoring.history import ANSWERED, Record
from nbmilter.monitoring.history_writer import Writer
from nbmilter.monitoring.metrics import Meters

_BATCH_MESSAGES = 32


class Service:
    def __init__(self, mail_filter: Filter, meters: Meters, send: Callable[[Letter], None]) -> None:
        """`send` takes each outgoing letter, and must not wait."""
        self.mail_filter, self.meters, self._send = mail_filter, meters, send
        self._history = Writer(lambda: self.mail_filter.settings, meters.errors["history"].inc)
        self._lock = threading.Lock()
        self._waiting: list[Outcome] = []
        self._is_busy = False

    def session(self) -> Session:
        return Session(lambda: self.mail_filter)

    def record(self, outcome: Outcome) -> None:
        with self._lock:
            self._count(outcome)
            self._waiting.append(outcome)
            if not self._is_busy or len(self._waiting) >= _BATCH_MESSAGES:
                self._is_busy = True
                self._flush()

    def catch_up(self) -> None:
        """To be called many times a second."""
        with self._lock:
            self._is_busy = bool(self._waiting)
            self._flush()

    def closed_early(self, kind: str, reason: str) -> None:
        self.meters.errors[kind].inc()
        logs.log("warning", "connection closed", reason=reason)

    def close(self) -> None:
        self.catch_up()
        self._history.close()

    def _count(self, outcome: Outcome) -> None:
        meters, stamp = self.meters, outcome.decision.stamp
        meters.messages[stamp.verdict if stamp else "skipped", outcome.decision.action].inc()
        if outcome.decision.failure:
            meters.errors["scan"].inc()
        if stamp and stamp.verdict is not Verdict.ERROR:
            meters.seconds.observe(outcome.seconds)
            meters.decisions[stamp.override or "model"].inc()
            if not stamp.override and stamp.verdict is not Verdict.UNTRAINED:
                meters.scores.observe(stamp.score)

    def _flush(self) -> None:
        outcomes, self._waiting = self._waiting, []
        logs.write(map(_log_line, outcomes))
        for outcome in outcomes:
            try:
                self._keep(outcome)
            except Exception as error:  # noqa: BLE001 - the boundary around one message
                self.meters.errors["history"].inc()
                reason = logs.describe(error)
                logs.log("error", "history not written", queue_id=outcome.queue_id, reason=reason)

    def _keep(self, outcome: Outcome) -> None:
        settings, record, features = self.mail_filter.settings, None, b""
        if settings.history.enabled and outcome.envelope.sender != PROBE:
            record, features = history_record.of(outcome, settings)
        if not outcome.decision.stamp:
            self._read_outgoing(outcome, record)
        if record:
            self._history.add(record, features)

    def _read_outgoing(self, outcome: Outcome, record: Record | None) -> None:
        """Note in the record what it reports or answers, and pass on whom it was written to."""
        settings, envelope, message = self.mail_filter.settings, outcome.envelope, outcome.message
        if not (outcome.raw and message):
            return
        if label := reports.label_of(envelope, settings):
            if record and envelope.sender:
                record.feedback, record.originals = label, reports.originals(outcome.raw)
        elif written := letter(envelope, message):
            if record and written.recipients and (thread := outgoing.answers(message)):
                record.feedback, record.originals = ANSWERED, [(thread[-1], "")]
            if settings.user_senders:
                self._send(written)


def _log_line(outcome: Outcome) -> bytes:
    decision = outcome.decision
    stamp, failure = decision.stamp, decision.failure
    verdict = stamp.verdict if stamp else "skipped"
    facts: dict[str, str | float] = {"queue_id": outcome.queue_id or "-", "verdict": verdict}
    if not stamp:
        facts["reason"] = decision.reason
    elif verdict is not Verdict.ERROR:
        facts["score"] = round(stamp.score, 2)
        if stamp.override:
            facts["rule"] = stamp.override
    if failure:
        facts["reason"] = logs.describe(failure)
    facts["action"], facts["ms"] = decision.action, round(outcome.seconds * 1000, 2)
    return logs.line("error" if failure else "info", "message", facts)
