"""The only way to judge a message with a model."""

from nbmilter.classifier import features
from nbmilter.classifier.model import Model
from nbmilter.config.settings import Settings
from nbmilter.labels import Label, Verdict
from nbmilter.mail.message import ADDED_IF_MISSING, Message
from nbmilter.mail.stamp import Stamp

# What can overrule the model, and the verdict, score and probability that it then gives.
_OVERRIDES = {
    "gtube": (Verdict.SPAM, 1000.0, 1.0),
    "block": (Verdict.SPAM, 1000.0, 1.0),
    "allow": (Verdict.HAM, -1000.0, 0.0),
}


class Scanner:
    def __init__(self, settings: Settings, model: Model) -> None:
        self.settings = settings
        self.model = model
        fewest = min(model.lessons.values())
        self.is_trained = fewest >= settings.minimum_lessons.tag
        self.may_reject = fewest >= max(
            settings.minimum_lessons.tag, settings.minimum_lessons.reject
        )

    def missing_lessons(self) -> dict[Label, int]:
        """How many more of each label it takes to be trained."""
        needed = self.settings.minimum_lessons.tag
        return {label: max(needed - held, 0) for label, held in self.model.lessons.items()}

    def judge(self, message: Message, threshold: float | None = None, listing: str = "") -> Stamp:
        """`threshold` is the score of spam, where it is not the site's.

        `listing` is `allow` or `block` for mail on such a list.
        """
        if threshold is None:
            threshold = self.settings.thresholds.spam
        model, override = self.model, listing or ("gtube" if message.is_gtube else "")
        if override:
            verdict, score, probability = _OVERRIDES[override]
        elif self.is_trained:
            score, probability = model.rate(features.extract(message))
            verdict = Verdict.SPAM if score >= threshold else Verdict.HAM
        else:
            verdict, score, probability = Verdict.UNTRAINED, 0.0, 0.5
        headers = message.headers
        received = len(headers.get("received", ()))
        lacks = tuple([name for name in ADDED_IF_MISSING if name not in headers])
        return Stamp(
            verdict, score, probability, model.id, received, lacks, message.limits, override
        )
