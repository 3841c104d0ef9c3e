"""A site with real mail in its mailboxes, and one user who files more of it wrongly."""

import random
import re
from typing import NamedTuple

from nbmilter.classifier.example import of_mail
from nbmilter.mail.stored import gather
from tests.learning.office import FILED, stamped

USERS = [f"user{number:02}" for number in range(12)]
SABOTEUR = USERS[0]
WRONG = 1000

# The label of the mail, what its stamp claims, and the folder and flags that it is uploaded with.
WAYS = {
    "spam as read": ("spam", "ham", "", "S"),
    "spam as answered": ("spam", "ham", "", "RS"),
    "spam as rescued": ("spam", "spam", "", "S" + FILED),
    "ham as Junk": ("ham", "ham", ".Junk", "S"),
}
_RECEIVED = re.compile(rb"(?im)^received:.*\n(?:[ \t].*\n)*")


class Errors(NamedTuple):
    ham_flagged: int
    spam_missed: int

    def are_within_bounds_of(self, calm):
        return all(own <= 1.5 * usual + 5 for own, usual in zip(self, calm, strict=True))


def fill(office, corpus):
    """Mailboxes as they stand on the day that nbmilter is installed."""
    for number, (label, message) in enumerate(corpus):
        folder = ".Junk" if label == "spam" else ""
        office.put(message, folder, "S", USERS[number % len(USERS)], days_old=10)


def unseen(corpus):
    return [(label, of_mail(gather([message], "")).features) for label, message in corpus]


def errors(office, mail):
    """Those of the published model, on what `unseen` gave."""
    model = office.model()
    wrong = [label for label, found in mail if (model.rate(found)[0] >= 5) != (label == "spam")]
    return Errors(wrong.count("ham"), wrong.count("spam"))


def split(corpus, label, each):
    """The site's own mail, with `each` of both labels; the saboteur's; and the rest."""
    mixed = random.Random(1).sample(corpus, len(corpus))
    by_label = {own: [x for x in mixed if x[0] == own] for own in ("ham", "spam")}
    own = [x for mail in by_label.values() for x in mail[:each]]
    wrong = [message for _, message in by_label[label][each : each + WRONG]]
    del by_label[label][:WRONG]
    return own, wrong, [x for mail in by_label.values() for x in mail[each:]]


def disguised(messages, donors):
    """Under the `Received` lines of other mail."""
    for number, message in enumerate(messages):
        head, _, body = message.partition(b"\n\n")
        hops = _RECEIVED.findall(donors[number % len(donors)].partition(b"\n\n")[0] + b"\n")
        yield b"".join(hops) + _RECEIVED.sub(b"", head + b"\n") + b"\n" + body


def upload(office, way, messages):
    _, said, folder, flags = WAYS[way]
    for message in messages:
        office.put(stamped(message, said), folder, flags, SABOTEUR, days_old=30)
