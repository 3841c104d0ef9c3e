"""Why a message got its score. The baseline and the fields' shares add up to it."""

from collections import defaultdict
from typing import NamedTuple

from nbmilter.classifier import features
from nbmilter.classifier.bayes import FULL_WEIGHT
from nbmilter.classifier.features import FIELD_SHIFT, Field
from nbmilter.classifier.model import Model
from nbmilter.mail.message import Message

_ROUNDING = 1e-3
_LIFT = "limit on the body"


class Clue(NamedTuple):
    """A word or a fragment. Its counts are those of its strongest feature, in full lessons."""

    share: float
    field: str
    text: str
    ham: float
    spam: float


class Explanation(NamedTuple):
    shares: dict[str, float]  # the baseline, which is the score of no evidence, and each field
    clues: list[Clue]  # from the most ham-like to the most spam-like


def explain(model: Model, message: Message) -> Explanation:
    found, spellings = features.extract(message), features.spellings(message)
    baseline = model.calibration.score(0)
    points = model.counts.shares(found) * (model.calibration.score(1) - baseline)
    counts = model.counts.of(found) / FULL_WEIGHT
    shares = {"baseline": baseline} | {field.name.lower(): 0.0 for field in Field}
    fragments: defaultdict[tuple[str, str], list[Clue]] = defaultdict(list)
    for feature, share, count in zip(found.tolist(), points.tolist(), counts.tolist(), strict=True):
        field = Field(feature >> FIELD_SHIFT).name.lower()
        clue = Clue(share, field, spellings[feature].within, *count)
        shares[clue.field] += share
        fragments[clue.field, clue.text or "(none)"].append(clue)
    if (lifted := model.score(found) - sum(shares.values())) > _ROUNDING:
        shares[_LIFT] = lifted
    return Explanation(shares, sorted(_merged(*fragment) for fragment in fragments.items()))


def named_shares(hundredths: list[int], score: float | None, rule: str) -> dict[str, float]:
    """From the history's numbers. What they leave of the score is the rule's, or the limit's."""
    names = ["baseline", *(field.name.lower() for field in Field)]
    shares = {name: share / 100 for name, share in zip(names, hundredths, strict=False)}
    rest = round((score or 0) - sum(shares.values()), 2)
    return shares | {rule or _LIFT: rest} if shares and abs(rest) > len(names) / 100 else shares


def _merged(name: tuple[str, str], clues: list[Clue]) -> Clue:
    share = sum(clue.share for clue in clues)
    strongest = max(clues) if share > 0 else min(clues)
    return Clue(share, *name, strongest.ham, strongest.spam)
