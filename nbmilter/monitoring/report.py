"""The figures of `nbmilter report`: the history, beside what people have since said of that mail.

Only some mail is ever corrected, so each rate of error is a lower bound.
"""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from heapq import heappush, heappushpop

import msgspec

from nbmilter.config.settings import Settings
from nbmilter.labels import Label, Rule, Verdict
from nbmilter.monitoring import history
from nbmilter.monitoring.history import Record, RecordSummary

FEWEST_DECIDED = 20  # disagreements, before any advice is given

_MOST_LISTED = 20
_SIGNIFICANT = 0.05
_REJECTABLE = ("", Rule.JUNKED)  # the rules that leave rejection to the model's score


class Rate(msgspec.Struct):
    count: int
    of: int


class Threshold(msgspec.Struct):
    score: float
    caught: int  # rejected, and not known to be good
    bounced: int  # rejected, and known to be good


class Disagreement(msgspec.Struct):
    id: str
    at: float
    author: str
    subject: str
    score: float | None
    verdict: str
    users_said: Label | None


class Comparison(msgspec.Struct):
    agreement: dict[str, int]  # both_spam, only_ours, only_theirs and both_ham
    sided_with_us: int
    sided_with_them: int
    good_mail_only_we_flagged: int
    good_mail_only_they_flagged: int
    disagreements: list[Disagreement]
    advice: str  # switch, stay or too thin


class Report(msgspec.Struct):
    days: dict[str, Counter[str]]  # messages by verdict, and how many of the spam were refused
    good_mail_flagged: Rate
    spam_missed: Rate
    thresholds: list[Threshold]
    other_filter: Comparison | None


def reject_thresholds(settings: Settings) -> list[float]:
    """Those that are worth a look, and the one in force."""
    return sorted({8.0, 10.0, 12.0, 15.0, 20.0, settings.thresholds.reject or 8.0})


def compile_report(settings: Settings, since: float, truth: Mapping[bytes, Label]) -> Report:
    """`truth` is what people have said, by the key of a message's features."""
    days: defaultdict[str, Counter[str]] = defaultdict(Counter)
    judged: Counter[tuple[str, Label | None]] = Counter()
    scores: Counter[tuple[float, bool]] = Counter()
    beside = _Beside()
    levels = reject_thresholds(settings)
    for record in history.read(settings, RecordSummary, since):
        day = days[_date(record.at // 900)]
        day[record.verdict] += 1
        if record.action in ("reject", "quarantine"):
            day["refused"] += 1
        if record.verdict not in (Verdict.HAM, Verdict.SPAM):
            continue
        said = truth.get(record.key)
        judged[record.verdict, said] += 1
        if record.verdict == Verdict.SPAM and record.rule in _REJECTABLE:
            reached = [level for level in levels if (record.score or 0) >= level]
            scores.update([(level, said is Label.HAM) for level in reached])
        if record.other or record.observed:
            beside.add(record, said)
    flagged, missed = judged["spam", Label.HAM], judged["ham", Label.SPAM]
    ham = judged["ham", None] + judged["ham", Label.HAM] + flagged
    return Report(
        dict(sorted(days.items())),
        Rate(flagged, ham),
        Rate(missed, judged.total() - ham),
        [Threshold(level, scores[level, False], scores[level, True]) for level in levels],
        beside.comparison(settings, truth) if beside.has_spoken else None,
    )


@lru_cache(4096)
def _date(quarter_hour: float) -> str:
    return time.strftime("%F", time.localtime(quarter_hour * 900))


class _Beside:
    """Some filters mark only spam, so in observe mode no mark means that the other passed it."""

    def __init__(self) -> None:
        self.has_spoken = False
        self._counts: Counter[tuple[bool, bool, Label | None]] = Counter()
        self._listed: list[tuple[tuple[bool, bool, bool, float], bytes]] = []

    def add(self, record: RecordSummary, said: Label | None) -> None:
        ours, theirs = record.verdict == Verdict.SPAM, record.other is Label.SPAM
        self.has_spoken |= record.other is not None
        self._counts[ours, theirs, said] += 1
        if ours != theirs:  # first our known mistakes, then the unknown, and what we flagged first
            is_wrong = said is not None and said != record.verdict
            push = heappush if len(self._listed) < _MOST_LISTED else heappushpop
            push(self._listed, ((is_wrong, said is None, ours, record.at), record.key))

    def comparison(self, settings: Settings, truth: Mapping[bytes, Label]) -> Comparison:
        counts = self._counts
        cells = {
            "both_spam": (1, 1),
            "only_ours": (1, 0),
            "only_theirs": (0, 1),
            "both_ham": (0, 0),
        }
        agreement = {
            name: sum(n for key, n in counts.items() if key[:2] == cell)
            for name, cell in cells.items()
        }
        we_flagged, they_flagged = counts[True, False, Label.HAM], counts[False, True, Label.HAM]
        for_us = counts[True, False, Label.SPAM] + they_flagged
        for_them = counts[False, True, Label.SPAM] + we_flagged
        listed = list(self._details(settings, truth))
        advice = _advice(for_us, for_them, we_flagged, they_flagged)
        return Comparison(agreement, for_us, for_them, we_flagged, they_flagged, listed, advice)

    def _details(self, settings: Settings, truth: Mapping[bytes, Label]) -> Iterable[Disagreement]:
        for (*_, at), key in sorted(self._listed, reverse=True):
            for x in history.read(settings, Record, at, at + 1e-3, [msgspec.json.encode(key)]):
                yield Disagreement(
                    x.id, x.at, x.author or x.sender, x.subject, x.score, x.verdict, truth.get(key)
                )
                break


def _advice(for_us: int, for_them: int, we_flagged: int, they_flagged: int) -> str:
    """Losing good mail is the worst, so more of that outweighs any gain on spam."""
    if _is_clearly_more(we_flagged, they_flagged) or _is_clearly_more(for_them, for_us):
        return "stay"
    has_enough = for_us + for_them >= FEWEST_DECIDED and we_flagged <= they_flagged
    return "switch" if has_enough and _is_clearly_more(for_us, for_them) else "too thin"


def _is_clearly_more(many: int, few: int) -> bool:
    """A one-sided sign test, by the normal curve."""
    if many <= few:
        return False
    return math.erfc((many - few - 1) / math.sqrt(2 * (many + few))) / 2 < _SIGNIFICANT
