"""The site starts with some mail in its mailboxes, and the rest of a corpus arrives day by day."""

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.replay.users import DAY, Maildirs, letters
from nbmilter.evaluation.measures import measure

FIRST_DAYS = 5


class Delivery(NamedTuple):
    day: int
    kind: str
    score: float
    flagged: bool


class Figures(NamedTuple):
    one_minus_roca: float
    ham: int
    ham_flagged: int
    spam_missed: float  # a percentage
    spam_missed_at_first: float
    unwanted: int  # messages from a sender whom their user had junked
    unwanted_delivered: int


def replay(corpus, new_filter, *, first, seed, days=30, history=300):
    """Every verdict as it was given at delivery, and the number of nights that ended in an error.

    The mailboxes start with the last `history` of each label before message `first`. While a
    user's last word on a sender is Junk, that sender's ham is left out, and only then does unwanted
    mail count.
    """
    post, deliveries = list(letters(corpus, first, seed)), []
    with tempfile.TemporaryDirectory() as scratch:
        start = int(time.time()) - (days + 2) * DAY
        maildirs, mail_filter = Maildirs(Path(scratch), start), new_filter(Path(scratch), start)
        handled = _fill(maildirs, post[:first], history)
        failures = int(mail_filter.learn(-1, handled))
        post, yesterday, junked = post[first:], [], set()
        for day in range(days):
            today = post[day * len(post) // days : (day + 1) * len(post) // days]
            for letter, verdict in zip(today, mail_filter.judge(day, today), strict=True):
                score, flagged, headers = verdict
                letter.day, letter.folder = day, "junk" if flagged else "inbox"
                maildirs.deliver(letter, headers)
                is_junked = (letter.user, letter.sender) in junked
                if letter.kind == "spam" or (letter.kind == "unwanted") == is_junked:
                    deliveries.append(Delivery(day, letter.kind, score, flagged))
            for letter in yesterday:
                maildirs.handle(letter)
                if letter.fate == "junked":
                    junked.add((letter.user, letter.sender))
                elif letter.folder == "inbox" and letter.fate != "unread":
                    junked.discard((letter.user, letter.sender))
            handled, yesterday = handled + yesterday, today
            failures += mail_filter.learn(day, handled)
    return deliveries, failures


def _fill(maildirs, earlier, history):
    filled = []
    for kind, folder in ("ham", "inbox"), ("spam", "junk"):
        for age, letter in enumerate([x for x in reversed(earlier) if x.kind == kind][:history]):
            letter.day, letter.folder = -5 - age * 25 // history, folder
            maildirs.deliver(letter, {})
            maildirs.handle(letter)
            filled.append(letter)
    return filled


def figures(deliveries):
    counted = [each for each in deliveries if each.kind != "unwanted"]
    days, kinds, scores, flagged = map(np.array, zip(*counted, strict=True))
    is_spam = kinds == "spam"
    return Figures(
        measure(is_spam, scores, flagged, seed=0).one_minus_roca,
        int((~is_spam).sum()),
        int(flagged[~is_spam].sum()),
        100 * (1 - flagged[is_spam].mean()),
        100 * (1 - flagged[is_spam & (days < FIRST_DAYS)].mean()),
        len(deliveries) - len(counted),
        sum(each.kind == "unwanted" and not each.flagged for each in deliveries),
    )
