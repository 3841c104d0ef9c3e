"""The filters in the replay. Each judges a day's mail, and learns at night."""

import os
import time

from benchmarks import peers
from benchmarks.replay.users import DAY
from nbmilter.mail import stamp
from tests.command import Site
from tests.servers.daemon import Daemon

_MOVED_CLOCK = """import os, time
time.time = lambda real=time.time: real() + float(os.environ["CLOCK_SHIFT"])
"""


class Nbmilter:
    """With default settings, driven only by `serve` and a nightly `retrain`."""

    def __init__(self, folder, start):
        sources = {"maildirs": [f"{folder}/example.org/*/Maildir"], "spool": f"{folder}/spool"}
        self._site, self._start = Site(folder, retrain=sources), start
        (folder / "sitecustomize.py").write_text(_MOVED_CLOCK)

    def learn(self, day, letters):
        """Return whether it ended in an error."""
        return bool(self._site.run("retrain", exits=(0, 2), env=self._on(day + 0.9)).returncode)

    def judge(self, day, letters):
        """The score of each, whether it was flagged, and the headers that it gained."""
        with Daemon(self._site, {"env": self._on(day)}, workers=1) as daemon:
            answers = [daemon.ask(each.raw, recipients=[each.recipient]) for each in letters]
        return [
            (stamp.read(added[stamp.HEADER]).score, "X-Spam-Flag" in added, added)
            for added in (dict(answer.added) for answer in answers)
        ]

    def _on(self, day):
        shift = self._start + day * DAY - time.time()
        return os.environ | {"PYTHONPATH": str(self._site.folder), "CLOCK_SHIFT": str(shift)}


class Bogofilter:
    """Taught the mailboxes at the start, then the moves, and with `settled` all settled mail."""

    def __init__(self, folder, start, settled):
        self._peer, self._settled = peers.Bogofilter(folder / "bogofilter"), settled
        self._folder, self._taught = folder, set()

    def learn(self, day, letters):
        new = [x for x in letters if x.number not in self._taught and self._is_lesson(x, day)]
        self._taught |= {letter.number for letter in new}
        for label, folder in ("ham", "inbox"), ("spam", "junk"):
            if files := self._saved([letter for letter in new if letter.folder == folder]):
                self._peer.learn(label, files)
        return False

    def judge(self, day, letters):
        scores = self._peer.score(self._saved(letters))
        return [(score, score >= 0.99, {"X-Bogosity": score}) for score in scores]

    def _is_lesson(self, letter, day):
        if letter.fate in ("junked", "rescued"):
            return True
        if letter.folder == "junk":
            return day < 0 or (self._settled and day - letter.day >= 7)
        return (self._settled or day < 0) and day - letter.day >= 3 and letter.fate != "unread"

    def _saved(self, letters):
        for letter in letters:
            (self._folder / str(letter.number)).write_bytes(letter.raw)
        return [self._folder / str(letter.number) for letter in letters]
