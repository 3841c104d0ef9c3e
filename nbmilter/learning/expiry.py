"""Keeps the ledger bounded by age and count, and says when it is short of ham.

Age takes no label below a floor, so a quiet site stays trained. Nor does it take ham below
spam: old ham stays until a sample has replaced it, because a lopsided model flags good mail.
"""

from collections import Counter
from collections.abc import Mapping

from nbmilter.config.settings import Settings
from nbmilter.labels import Label
from nbmilter.learning.trainer import Trainer
from nbmilter.store import ageing
from nbmilter.store.ledger import Ledger

BALANCE = 0.9  # with less ham than this for each spam, ham is topped up


def cutoff(settings: Settings, now: int) -> int:
    return now - settings.retrain.keep.days * 86400


def fresh_lessons(ledger: Ledger, settings: Settings, now: int) -> Counter[Label]:
    since = cutoff(settings, now)
    return Counter({label: ageing.count_since(ledger.connection, label, since) for label in Label})


def ham_shortfall(fresh: Mapping[Label, int], settings: Settings) -> int:
    ham, spam = fresh[Label.HAM], min(fresh[Label.SPAM], settings.retrain.keep.at_most)
    return spam - ham if ham < BALANCE * spam else 0


def expire(trainer: Trainer, settings: Settings, now: int) -> int:
    """Return the number of lessons that went."""
    keep, minimum = settings.retrain.keep, settings.minimum_lessons
    connection, expired = trainer.ledger.connection, 0
    fresh = fresh_lessons(trainer.ledger, settings, now)
    fresh[Label.HAM] = max(fresh.values())
    for label in Label:
        staying = max(min(fresh[label], keep.at_most), keep.at_least, minimum.full)
        if (excess := trainer.counts.lessons[label] - staying) > 0:
            digests = ageing.oldest(connection, label, excess)
            ageing.delete_lessons(connection, label, digests)
            trainer.settle(digests)
            expired += excess
    trainer.settle(ageing.withdraw_backlog(connection, keep.at_most))
    trainer.settle(ageing.delete_leftovers(connection, cutoff(settings, now)))
    return expired
