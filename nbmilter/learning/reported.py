"""Votes that come from the history, for a site whose mailboxes cannot be read.

A user reports a message by forwarding it, and vouches for one by answering it. Either counts only
if the message was sent to them. Mail to a spam trap is the vote of one more user, `(traps)`.

With several hosts, a report may leave by one while its original came by another. So reports wait in
the ledger, where each host's `retrain` looks for their originals in its own history.
"""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from nbmilter.classifier import example
from nbmilter.classifier.example import Example
from nbmilter.config.settings import Settings
from nbmilter.labels import Label, Rule, Verdict
from nbmilter.learning.changes import SAMPLE
from nbmilter.learning.pending import PendingVotes
from nbmilter.learning.people import People
from nbmilter.learning.recording import Recorder
from nbmilter.learning.senders import Kind
from nbmilter.learning.senders_update import Update
from nbmilter.mail import address
from nbmilter.mailboxes.sources import is_ignored
from nbmilter.monitoring import history
from nbmilter.monitoring.history import ANSWERED, Record
from nbmilter.store.ledger import Ledger
from nbmilter.store.votes import Reason, Vote

TRAPS = "(traps)"
MOST_REPORTS = 1000  # from one user in one run

_WAITING = "(reports)"  # their place among the states of the mailboxes
_LAG_SECONDS = 5  # by which the history may be behind the mail
_MOST_TO = 20  # recipients of an answer, among whom its original's author is looked for
_FEW = 10  # reports, whose originals are quicker to search for one by one


class UserReport(msgspec.Struct, frozen=True):
    user: str
    feedback: str
    message_id: str
    seal: str
    at: float
    to: tuple[str, ...] = ()


def example_of(settings: Settings, record: Record, digests: dict[bytes, bytes]) -> Example | None:
    """`digests` are those of the messages that have been read whole, by the key of a copy."""
    if not (packed := history.features(settings, record)):
        return None
    names = record.author, record.mailing_list, record.message_id
    copy = example.of_features(packed, int(record.at), *names).copy
    score = None if record.verdict == Verdict.UNTRAINED else record.score
    return Example(replace(copy, digest=digests.get(copy.key, copy.digest)), packed, score)


def known_digests(recorder: Recorder, pending: PendingVotes) -> dict[bytes, bytes]:
    return {vote.copy.key: vote.copy.digest for vote in (*recorder.votes, *pending)}


def waiting_reports(ledger: Ledger) -> list[UserReport]:
    packed = ledger.mailbox_states([_WAITING]).get(_WAITING)
    return msgspec.msgpack.decode(packed, type=list[UserReport]) if packed else []


def save_waiting_reports(ledger: Ledger, reports: list[UserReport]) -> None:
    if reports != waiting_reports(ledger):
        ledger.save_mailbox_states({_WAITING: msgspec.msgpack.encode(reports)})


class HistoryVotes:
    """What the history has gained since the last run. `skipped` counts what gave no vote."""

    def __init__(self, settings: Settings, recorder: Recorder, pending: PendingVotes) -> None:
        self.skipped: Counter[str] = Counter()
        self._settings, self._recorder, self._pending = settings, recorder, pending
        self._people = People(recorder.senders.directory(), settings)
        self._update = Update()
        self._digests: dict[bytes, bytes] = {}

    def gather(self) -> None:
        recorder, now = self._recorder, time.time()
        since = recorder.last_run.history_read if recorder.last_run.history_read <= now else 0
        new, trapped = self._news(since)
        oldest = now - self._settings.history.seconds
        waiting = [report for report in waiting_reports(recorder.ledger) if report.at > oldest]
        reports = sorted({*waiting, *new}, key=lambda report: report.at)
        if reports or trapped:
            self._digests = known_digests(recorder, self._pending)
        for record in trapped:
            self._vote(TRAPS, Label.SPAM, Reason.TRAPPED, record)
        unmatched = self._match(reports)
        if lost := sum(report.feedback != ANSWERED for report in set(new).intersection(unmatched)):
            self.skipped["a report on no message that its sender got through this host"] += lost
        save_waiting_reports(
            recorder.ledger, unmatched[-SAMPLE:] if self._settings.database else []
        )
        if self._settings.user_senders:
            self._update.record(recorder.senders)
        recorder.last_run = replace(recorder.last_run, history_read=now - _LAG_SECONDS)

    def _news(self, since: float) -> tuple[list[UserReport], Iterable[Record]]:
        """Reports, answers and trap mail from then on. Answers count only with `reports` set."""
        settings = self._settings
        reports: defaultdict[str, list[UserReport]] = defaultdict(list)
        answers: deque[UserReport] = deque(maxlen=SAMPLE)
        trapped: deque[Record] = deque(maxlen=SAMPLE)
        for record in history.read(settings, Record, since):
            if _is_trapped(record, settings):
                trapped.append(record)
            for report in self._reports_in(record) if record.feedback and settings.reports else ():
                if report.feedback == ANSWERED:
                    answers.append(report)
                elif len(reports[report.user]) < MOST_REPORTS:
                    reports[report.user].append(report)
                else:
                    self.skipped[f"past {MOST_REPORTS} reports from one user"] += 1
        return [*answers, *(report for own in reports.values() for report in own)], trapped

    def _reports_in(self, record: Record) -> Iterator[UserReport]:
        for user in self._people.writers(record.login, record.sender):
            if not is_ignored(user, self._settings.retrain):
                yield from (
                    UserReport(user, record.feedback, *names, record.at, (*record.to[:_MOST_TO],))
                    for names in record.originals
                )

    def _match(self, reports: list[UserReport]) -> list[UserReport]:
        """Vote for each whose original is here, and return the rest."""
        names = {report.message_id or report.seal for report in reports} - {""}
        needles = list(map(history.needle, names)) if len(names) <= _FEW else []
        candidates = defaultdict(list)
        for record in history.read(self._settings, Record, needles=needles) if names else ():
            if record.key and (record.message_id or record.seal) in names:
                candidates[record.message_id or record.seal].append(record)
        unmatched = []
        for report in reports:
            fitting = [
                record
                for record in candidates[report.message_id or report.seal]
                if record.at <= report.at and report.seal in ("", record.seal)
                if any(self._people.is_for(report.user, recipient) for recipient in record.to)
            ]
            if fitting:
                self._count(report, max(fitting, key=lambda record: record.at))
            else:
                unmatched.append(report)
        return unmatched

    def _count(self, report: UserReport, original: Record) -> None:
        if report.feedback == ANSWERED:
            if _goes_back(report, original) and not original.is_forward:
                self._vote(report.user, Label.HAM, Reason.ANSWERED, original)
            return
        label = Label(report.feedback)
        was_wrong = original.verdict == label.other
        if label is Label.SPAM:
            reason, kind = Reason.REPORTED if was_wrong else Reason.JUNKED, Kind.JUNKED
        else:
            reason, kind = Reason.RESCUED if was_wrong else Reason.UNJUNKED, Kind.RESCUED
        self._vote(report.user, label, reason, original)
        self._update.add_recorded(report.user, original, kind, report.at)

    def _vote(self, voter: str, label: Label, reason: Reason, record: Record) -> None:
        if found := example_of(self._settings, record, self._digests):
            vote = Vote(voter, label, reason, found.copy, found.score, int(time.time()))
            self._pending.add(vote, found, f"queue id {record.id}")
        else:
            self.skipped["its features have left the history"] += 1


def _goes_back(answer: UserReport, original: Record) -> bool:
    """To its author, or to their domain or list. People also pass spam on, to ask about it."""
    sources = [original.author, *([original.sender] if original.mailing_list else [])]
    theirs = _domains(sources) - _domains(original.to)
    return original.author in answer.to or not theirs.isdisjoint(_domains(answer.to))


def _domains(addresses: Iterable[str]) -> set[str]:
    return {address.split(each)[1] for each in addresses}


def _is_trapped(record: Record, settings: Settings) -> bool:
    """A bounce is no spam, and neither is mail that a list or a user's trust let through."""
    is_doubtful = not record.sender or record.rule in (Rule.ALLOW, Rule.CORRESPONDENT, Rule.REPLY)
    return bool(record.key) and not is_doubtful and any(x in settings.traps for x in record.to)
