"""What to do with a whole message: the headers to remove and add, and whether to refuse it."""

import math
import time
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from nbmilter.classifier.model import Model
from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.filter.policy import Envelope, Policy
from nbmilter.filter.scanner import UNPROVEN, Scanner, Scored
from nbmilter.filter.steps import Delivery, first_answer
from nbmilter.labels import Rule, Verdict
from nbmilter.mail import seal, stamp
from nbmilter.mail.message import Message
from nbmilter.mail.stamp import Stamp
from nbmilter.store.sender_files import SenderFiles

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


class Decision(Struct, frozen=True):
    stamp: Stamp | None  # none for outgoing mail
    remove: tuple[str, ...] = ()  # every header of these names
    add: tuple[tuple[str, str], ...] = ()  # and then these, from the top
    action: Action = Action.ACCEPT
    reason: str = ""  # the text of a refusal, or why there is no stamp
    failure: Exception | None = None  # of one step, or with `verdict=error` of them all
    scored: Scored | None = None
    authors: list[str] | None = None  # if a step has read them


class Filter:
    """One set of settings and one model. A model that could not be read is none."""

    def __init__(self, settings: Settings, model: Model | None) -> None:
        self.settings = settings
        self.policy = Policy(settings)
        self._files = SenderFiles(settings.state)
        self._scanner = Scanner(settings, model) if model else None
        wanted = [name for key, name in SPAM_HEADERS.items() if getattr(settings.headers, key)]
        self._tagging = (stamp.HEADER, *(wanted if settings.mode == "filter" else ()))
        is_untrained = self._scanner and not self._scanner.is_trained
        self._owned = (stamp.HEADER,) if is_untrained else self._tagging

    def exempt(self, reason: str) -> Decision:
        """A trusted network keeps the verdict it came with. A user could only have forged one."""
        return Decision(None, self._owned if reason == "authenticated" else (), reason=reason)

    def failed(self, failure: Exception) -> Decision:
        marked = Stamp(Verdict.ERROR)
        return Decision(marked, self._owned, ((stamp.HEADER, str(marked)),), failure=failure)

    def decide(self, envelope: Envelope, message: Message) -> Decision:
        if not self._scanner:
            raise Error("the model could not be read")
        message = self.policy.as_received(envelope, message)
        mail = Delivery(self.settings, self._files, envelope, message)
        rule, failure = first_answer(mail)
        thresholds, reject_at = self.policy.thresholds(envelope)
        required = max(thresholds)
        scored = self._scanner.read(message)
        judged = self._scanner.judge(message, required, rule, scored)
        shown = judged = replace(
            judged, via="relay" if envelope.is_relayed else "", seal=_seal(mail)
        )
        if mail.is_shared():  # no reader may learn of another's settings or senders
            required = required if len(thresholds) == 1 else self.settings.thresholds.spam
            shown = self._scanner.discreet(judged, required)
        is_spam, action = judged.verdict is Verdict.SPAM, Action.ACCEPT
        if is_spam and self.settings.mode == "filter":
            # A step that failed might have spared it.
            is_spared = envelope.is_relayed or failure or rule in UNPROVEN
            score = scored.score if rule is Rule.JUNKED else judged.score
            is_refused = score >= reject_at and self._scanner.may_reject and not is_spared
            action = _REFUSALS[self.settings.rejection.action] if is_refused else Action.TAG
        owned = self._tagging if is_spam else self._owned
        # Quarantined mail is released because it is wanted, so nothing must file it in Junk.
        wanted = (stamp.HEADER,) if action is Action.QUARANTINE else owned
        add = tuple([pair for pair in _headers(shown, required) if pair[0] in wanted])
        text = self.settings.rejection.text
        return Decision(judged, owned, add, action, text, failure, scored, mail.known_authors)


def _seal(mail: Delivery) -> str:
    """With several recipients it is for none of them, and looks no different."""
    recipient, *others = mail.envelope.recipients or [""]
    key = mail.directory.key
    return seal.make(key, "" if others else recipient, int(time.time())) if key else ""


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
