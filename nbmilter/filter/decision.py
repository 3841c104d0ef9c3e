"""What to do with a whole message: the headers to remove and add, and whether to refuse it."""

import math
from enum import StrEnum
from typing import NamedTuple

from nbmilter.classifier.model import Model
from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.filter.policy import Envelope, Policy
from nbmilter.filter.scanner import Scanner
from nbmilter.labels import Verdict
from nbmilter.mail import stamp
from nbmilter.mail.message import Message
from nbmilter.mail.stamp import Stamp

# By their names in the `headers` setting.
SPAM_HEADERS = {
    "flag": "X-Spam-Flag",
    "spam": "X-Spam",
    "status": "X-Spam-Status",
    "score": "X-Spam-Score",
    "level": "X-Spam-Level",
}
_MOST_STARS = 50


class Action(StrEnum):
    ACCEPT = "accept"
    TAG = "tag"
    REJECT = "reject"
    QUARANTINE = "quarantine"
    WOULD_REJECT = "would_reject"


_REFUSALS = {
    "reject": Action.REJECT,
    "quarantine": Action.QUARANTINE,
    "rehearse": Action.WOULD_REJECT,
}


class Decision(NamedTuple):
    stamp: Stamp | None  # none for outgoing mail
    remove: tuple[str, ...] = ()  # every header of these names
    add: tuple[tuple[str, str], ...] = ()  # and then these, from the top
    action: Action = Action.ACCEPT
    reason: str = ""  # the text of a refusal, or why there is no stamp


class Filter:
    """One set of settings and one model. A model that could not be read is none."""

    def __init__(self, settings: Settings, model: Model | None) -> None:
        self.settings = settings
        self.policy = Policy(settings)
        self._scanner = Scanner(settings, model) if model else None
        wanted = [name for key, name in SPAM_HEADERS.items() if getattr(settings.headers, key)]
        self._tagging = (stamp.HEADER, *(wanted if settings.mode == "filter" else ()))
        is_untrained = self._scanner and not self._scanner.is_trained
        self._owned = (stamp.HEADER,) if is_untrained else self._tagging

    def exempt(self, reason: str) -> Decision:
        """A trusted network keeps the verdict it came with. A user could only have forged one."""
        return Decision(None, self._owned if reason == "authenticated" else (), reason=reason)

    def failed(self) -> Decision:
        marked = Stamp(Verdict.ERROR)
        return Decision(marked, self._owned, ((stamp.HEADER, str(marked)),))

    def decide(self, envelope: Envelope, message: Message) -> Decision:
        if not self._scanner:
            raise Error("the model could not be read")
        spam_at, reject_at = self.policy.thresholds(envelope)
        listing = self.policy.listing(envelope, message) if self._scanner.is_trained else ""
        judged = self._scanner.judge(message, spam_at, listing)
        is_spam = judged.verdict is Verdict.SPAM
        owned = self._tagging if is_spam else self._owned
        add = tuple([pair for pair in _headers(judged, spam_at) if pair[0] in owned])
        if not is_spam or self.settings.mode == "observe":
            return Decision(judged, owned, add)
        if judged.score >= reject_at and self._scanner.may_reject:
            rejection = self.settings.rejection
            return Decision(judged, owned, add, _REFUSALS[rejection.action], rejection.text)
        return Decision(judged, owned, add, Action.TAG)


def _headers(judged: Stamp, required: float) -> list[tuple[str, str]]:
    is_spam = judged.verdict is Verdict.SPAM
    score = f"{math.floor(judged.score * 10) / 10:.1f}"  # so that 4.96 does not read as 5.0
    headers = [
        (stamp.HEADER, str(judged)),
        ("X-Spam-Status", f"{'Yes' if is_spam else 'No'}, score={score} required={required:.1f}"),
        ("X-Spam-Score", score),
        ("X-Spam-Level", "*" * min(int(judged.score), _MOST_STARS)),
    ]
    return [*headers, ("X-Spam-Flag", "YES"), ("X-Spam", "Yes")] if is_spam else headers
