"""The only way to judge a message with a model."""

from msgspec import Struct
from msgspec.structs import replace

from nbmilter.classifier import features
from nbmilter.classifier.calibration import POINTS_PER_MARGIN
from nbmilter.classifier.model import Model
from nbmilter.config.settings import Settings
from nbmilter.labels import Label, Rule, Verdict
from nbmilter.mail.message import ADDED_IF_MISSING, Message
from nbmilter.mail.stamp import Stamp

TRUST_POINTS = 8.0  # what a user's trust takes off a score, and so the most that a forger gains

# The rules that need no model, and the verdict, score and probability that they give.
FIXED = {
    Rule.GTUBE: (Verdict.SPAM, 1000.0, 1.0),
    Rule.BLOCK: (Verdict.SPAM, 1000.0, 1.0),
    Rule.ALLOW: (Verdict.HAM, -1000.0, 0.0),
}
PROVEN = (Rule.CORRESPONDENT, Rule.REPLY)
UNPROVEN = (Rule.UNPROVEN_CORRESPONDENT, Rule.UNPROVEN_REPLY)


class Scored(Struct, frozen=True, gc=False):
    """What the model makes of a message. An untrained one has no shares, and gives it 0."""

    features: features.Features
    score: float
    shares: list[int]  # in hundredths of a point: the baseline, and then each field's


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

    def read(self, message: Message) -> Scored:
        found, calibration = features.extract(message), self.model.calibration
        if not self.is_trained:
            return Scored(found, 0.0, [])
        margins = self.model.counts.field_margins(found)
        shares = [int(margin * 100 * POINTS_PER_MARGIN) for margin in margins]
        score = calibration.score(calibration.margin(margins))
        return Scored(found, score, [int(100 * calibration.score(0)), *shares])

    def judge(
        self,
        message: Message,
        threshold: float | None = None,
        rule: Rule | None = None,
        scored: Scored | None = None,
    ) -> Stamp:
        """`threshold` is the score of spam, where it is not the site's."""
        if threshold is None:
            threshold = self.settings.thresholds.spam
        if rule in FIXED:
            verdict, score, probability = FIXED[rule]
        elif self.is_trained or rule is Rule.JUNKED:
            score = (scored or self.read(message)).score
            if rule in PROVEN or rule in UNPROVEN:
                score -= TRUST_POINTS
            is_spam = rule is Rule.JUNKED or (score >= threshold and rule not in PROVEN)
            verdict = Verdict.SPAM if is_spam else Verdict.HAM
            score, probability = self._on_its_side(verdict, score, threshold)
        else:
            verdict, score, probability = Verdict.UNTRAINED, 0.0, 0.5
        headers, limits = message.headers, message.limits
        received = len(headers.get("received", ()))
        lacks = tuple([name for name in ADDED_IF_MISSING if name not in headers])
        return Stamp(
            verdict, score, probability, self.model.id, received, lacks, limits, rule or ""
        )

    def discreet(self, judged: Stamp, threshold: float) -> Stamp:
        """The same verdict, as the model alone might have given it at this threshold."""
        if judged.override in FIXED:
            return judged
        if judged.verdict is not Verdict.UNTRAINED:
            score, probability = self._on_its_side(judged.verdict, judged.score, threshold)
            judged = replace(judged, score=score, probability=probability)
        return replace(judged, override="")

    def _on_its_side(self, verdict: Verdict, score: float, threshold: float) -> tuple[float, float]:
        """A score that agrees with the verdict, and its probability.

        One that must cross the threshold lands within two points of it, since some users discard
        high scores. It lands on no fixed value, which would tell the reader that it was moved.
        """
        if (score >= threshold) != (verdict is Verdict.SPAM):
            distance = 0.1 + score % 1.9
            score = threshold + (distance if verdict is Verdict.SPAM else -distance)
        return score, self.model.calibration.probability(score)
