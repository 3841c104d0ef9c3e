"""The public corpus delivered to 20 users who correct the filter, with `retrain` every night."""

import random
from collections import Counter
from itertools import cycle, islice
from typing import NamedTuple

from nbmilter.classifier.features import extract
from nbmilter.filter.scanner import Scanner
from nbmilter.mail.message import parse
from nbmilter.mail.stored import gather
from nbmilter.mailboxes.reading import read
from tests.learning.office import FILED, stamped

USERS = [f"user{number:02}" for number in range(20)]
CARELESS, OTHERS = USERS[0], USERS[1:]
AT_THE_START = 2000
DRAGGED = 1000


class Letter(NamedTuple):
    label: str
    data: bytes


class Result(NamedTuple):
    ham: int
    ham_flagged: int
    spam: int
    spam_missed: int
    refusals: list
    held: dict


def letters(corpus):
    return [Letter(label, next(read(str(path))).raw.data) for label, path in corpus]


def fill(office, mail):
    """Mailboxes as they stand on the day that nbmilter is installed."""
    for number, letter in enumerate(mail):
        folder = ".Junk" if letter.label == "spam" else ""
        office.put(letter.data, folder, "S", USERS[number % len(USERS)], days_old=10)


def deliver(office, scanner, letter, user, corrects=True):
    """File a letter as the filter says, let the user correct it, and return the verdict."""
    stamp = scanner.judge(parse(gather([letter.data], "").raw))
    data = stamped(letter.data, stamp.verdict, stamp.score)
    belongs = letter.label if corrects else stamp.verdict
    flags = "S" + FILED * (stamp.verdict == "spam")
    return stamp.verdict, office.put(data, ".Junk" if belongs == "spam" else "", flags, user)


def with_a_careless_user(office, mail, days, dragged_a_day, seed=0):
    """One user has 1,000 good messages and drags so many a day to Junk. Count the others' mail."""
    chance = random.Random(seed)
    fill(office, mail[:AT_THE_START])
    office.retrain()
    later = mail[AT_THE_START:]
    theirs = set(chance.sample([n for n, x in enumerate(later) if x.label == "ham"], DRAGGED))
    pile = [office.put(stamped(later[n].data, "ham"), "", "", CARELESS) for n in sorted(theirs)]
    rest = [letter for number, letter in enumerate(later) if number not in theirs]
    outcomes, refusals = [], []
    for day in range(days):
        for path in pile[day * dragged_a_day : (day + 1) * dragged_a_day]:
            office.move(path, ".Junk")
        refusals += office.retrain(days_later=1).refusals
        scanner = Scanner(office.site.settings, office.model())
        for letter in rest[day * len(rest) // days : (day + 1) * len(rest) // days]:
            verdict, _ = deliver(office, scanner, letter, chance.choice(OTHERS))
            outcomes.append((letter.label, verdict))
    held = [vote.voter for vote in office.votes(states=["held", "refused"])]
    return Result(
        sum(label == "ham" for label, _ in outcomes),
        outcomes.count(("ham", "spam")),
        sum(label == "spam" for label, _ in outcomes),
        outcomes.count(("spam", "ham")),
        refusals,
        {user: held.count(user) for user in set(held)},
    )


class Month(NamedTuple):
    lessons: tuple
    ham_flagged: int
    spam_missed: int


def three_years(office, mail, seed=0):
    """Each month users keep ham and report spam. Score the same unseen mail after each.

    The corpus holds too few real misses for that long, so any spam stands in for them.
    """
    mail = random.Random(seed).sample(mail, len(mail))
    ham, spam = ([x for x in mail if x.label == label] for label in ("ham", "spam"))
    unseen = [(x.label, extract(parse(gather([x.data], "").raw))) for x in ham[:1500] + spam[:200]]
    ham, spam = iter(ham[1500:]), iter(spam[200:])
    office.configure(keep={"days": 365, "at_least": 200})
    fill(office, [*islice(ham, 400), *islice(spam, 400)])
    for month in range(37):
        assert not office.retrain(days_later=30.5 * bool(month)).refusals
        model = office.model()
        wrong = Counter(
            label
            for label, features in unseen
            if (model.calibration.score(model.counts.margin(features)) >= 5) != (label == "spam")
        )
        yield Month(office.lessons(), wrong["ham"], wrong["spam"])
        for user, letter in zip(cycle(USERS), islice(spam, 34)):
            office.put(stamped(letter.data, "ham"), ".Junk", "S", user)
        for user, letter in zip(cycle(USERS), islice(ham, 55)):
            office.put(stamped(letter.data, "ham"), "", "S", user)
        office.put(stamped(next(ham).data, "spam"), "", FILED, USERS[month % len(USERS)])
