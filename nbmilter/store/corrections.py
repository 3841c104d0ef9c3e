"""How often users have had to correct the filter. A message counts once, whoever corrected it."""

from typing import NamedTuple

from nbmilter.store.ledger import Ledger
from nbmilter.store.votes import Reason

DAYS = 30


class Corrections(NamedTuple):
    rescued: int  # in the last DAYS
    reported: int
    rescued_scores: list[float]  # what the daemon gave each rescued message in the ledger


def count(ledger: Ledger, now: float) -> Corrections:
    votes = [v for v in ledger.votes([Reason.RESCUED, Reason.REPORTED]) if not v.is_withdrawn]
    recent = {(v.reason, v.copy.digest) for v in votes if abs(now - v.at) <= DAYS * 86400}
    rescued = sum(reason is Reason.RESCUED for reason, _ in recent)
    scores = {v.copy.digest: v.score or 0 for v in votes if v.reason is Reason.RESCUED}
    return Corrections(rescued, len(recent) - rescued, list(scores.values()))
