"""Users' Maildirs as Dovecot keeps them, and `retrain` over them on a clock of our own."""

import itertools
import os
import time
from collections import Counter
from unittest.mock import patch

from nbmilter.classifier.example import of_mail
from nbmilter.labels import ADMINISTRATOR, Verdict
from nbmilter.learning.policy import select
from nbmilter.learning.retrain import retrain
from nbmilter.mail.stamp import HEADER, Stamp
from nbmilter.mail.stored import gather
from nbmilter.mailboxes.mailbox import FILED_KEYWORD
from nbmilter.store import database, model_file
from nbmilter.store.ledger import Ledger

DAY = 86400
KEYWORDS = [FILED_KEYWORD, "$NotJunk", "NotJunk", "NonJunk", "Junk", "$Junk"]
FILED, DOLLAR_NOTJUNK, NOTJUNK, NONJUNK, JUNK, DOLLAR_JUNK = "abcdef"  # their letters


def stamped(message, verdict, score=None):
    """As the daemon leaves it."""
    score = {"spam": 9.0}.get(verdict, 0.0) if score is None else score
    flag = "X-Spam-Flag: YES\n" if verdict == "spam" else ""
    return f"{HEADER}: {Stamp(Verdict(verdict), score)}\n{flag}".encode() + message


def digest(message):
    return of_mail(gather([message], "")).copy.digest


class Office:
    def __init__(self, site, **retrain_settings):
        self.site = site
        self.root = site.folder / "mail"
        self.spool = site.folder / "spool"
        self.now = int(time.time())
        self._numbers = itertools.count()
        self.root.mkdir()
        self.spool.mkdir()
        self.configure(maildirs=[f"{self.root}/*"], spool=str(self.spool), **retrain_settings)
        self.folder("ann", "")

    def configure(self, **retrain_settings):
        self.site.configure(retrain=self.site.values.get("retrain", {}) | retrain_settings)

    def folder(self, user, name):
        """`name` is as on disk: "" for the inbox, ".Junk", or "Lists/Python"."""
        path = self.root / user / name
        if not (path / "cur").exists():
            for part in ("cur", "new", "tmp"):
                (path / part).mkdir(parents=True)
            lines = [f"{number} {keyword}\n" for number, keyword in enumerate(KEYWORDS)]
            (path / "dovecot-keywords").write_text("".join(lines))
        return path

    def put(self, message, folder="", flags="", user="ann", days_old=0):
        name = f"{self.now}.M{next(self._numbers):07}P1.mx,S={len(message)}:2,{flags}"
        path = self.folder(user, folder) / "cur" / name
        path.write_bytes(message)
        os.utime(path, (self.now - days_old * DAY,) * 2)
        return path

    def move(self, path, folder):
        user = path.relative_to(self.root).parts[0]
        return path.rename(self.folder(user, folder) / "cur" / path.name)

    def report(self, event, message, folder="Junk", user="ann"):
        """Drop a file in the spool, as nbmilter-spool does."""
        path = self.spool / f"{next(self._numbers):019}.abc"
        path.write_bytes(f"{event}\n{user}\n{folder}\n".encode() + message)
        return path

    def retrain(self, days_later=0, **options):
        self.now += int(days_later * DAY) + 1
        ticks = itertools.count(self.now, 1e-6)
        with patch("time.time", lambda: next(ticks)):
            return retrain(self.site.settings, **options)

    def model(self):
        return model_file.load(self.site.state)

    def lessons(self):
        """(ham, spam) in the published model."""
        return tuple(self.model().lessons.values())

    def selection(self):
        settings = self.site.settings
        with database.reading(settings) as connection:
            ledger = Ledger(connection)
            return select(ledger.votes(), settings.retrain.keep.at_most, ledger.features)

    def labels(self, messages):
        """What the ledger teaches of each message, if anything."""
        taught = {lesson.copy.digest: lesson.label for lesson in self.selection().lessons}
        return [taught.get(digest(message)) for message in messages]

    def label(self, message):
        return self.labels([message])[0]

    def votes(self, voter=None):
        """Those of one user, or of all."""
        votes = self.selection().statuses
        return [v for v in votes if v.voter == voter or not (voter or v.voter == ADMINISTRATOR)]

    def statuses(self, voter):
        found = self.selection().statuses
        return Counter(status for vote, status in found.items() if vote.voter == voter)
