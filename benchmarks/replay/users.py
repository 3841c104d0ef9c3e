"""Twelve users with ordinary habits, the mail that each gets, and their Maildirs."""

import os
import random
import re
import zlib
from collections import Counter
from dataclasses import dataclass
from email.utils import formatdate
from pathlib import Path

DAY = 86400
USERS, TIDY_USERS = 12, 8  # the other four never open Junk and never move anything
OFTEN = 10  # messages from one sender

# What becomes of a message on the day after it came, by its kind, its folder and whether its user
# is tidy. `unwanted` is ham that this one user does not want.
HABITS = {
    ("ham", "inbox", True): {"junked": 0.003, "answered": 0.06, "read": 0.54, "deleted": 0.3},
    ("ham", "inbox", False): {"answered": 0.06, "read": 0.54, "deleted": 0.3},
    ("spam", "inbox", True): {"junked": 0.45, "deleted": 0.42, "unread": 0.09, "read": 0.04},
    ("spam", "inbox", False): {"deleted": 0.75, "unread": 0.17, "read": 0.08},
    ("unwanted", "inbox", True): {"junked": 0.6, "deleted": 0.4},
    ("ham", "junk", True): {"rescued": 0.8},
    ("spam", "junk", True): {"read": 0.2},
}
_FOLDERS = {"inbox": "", "junk": ".Junk", "trash": ".Trash"}
_MOVED_TO = {"junked": "junk", "rescued": "inbox", "deleted": "trash"}
_OLD_VERDICTS = re.compile(
    rb"(?im)^(?:x-spam|x-nbmilter|delivered-to|x-original-to|status|x-status|x-keywords)"
    rb"[^\n]*\n(?:[ \t].*\n)*"
)


@dataclass
class Letter:
    number: int
    kind: str
    user: int
    raw: bytes
    sender: str
    luck: float
    folder: str = "inbox"
    fate: str = "unread"
    day: int = 0
    path: Path | None = None

    @property
    def recipient(self):
        return f"u{self.user}@example.org"


def letters(corpus, first, seed):
    """Each sender of ham writes to one user, or to three if often.

    From message `first` on, one in two of the latter has a reader who tires of them.
    """
    chance = random.Random(seed)
    sent = Counter(_sender(raw) for label, raw in corpus if label == "ham")
    for number, (label, raw) in enumerate(corpus):
        head, _, body = raw.replace(b"\r\n", b"\n").partition(b"\n\n")
        sender = _sender(head)
        key, is_regular = zlib.crc32(f"{seed}{sender}".encode()), sent[sender] >= OFTEN
        reader = chance.randrange(3) if is_regular else 0
        user = (key + reader) % USERS if label == "ham" else chance.randrange(USERS)
        tires = is_regular and key >> 8 & 1 and not reader and user < TIDY_USERS
        kind = "unwanted" if label == "ham" and number >= first and tires else label
        clean = _OLD_VERDICTS.sub(b"", head + b"\n") + b"\n" + body
        yield Letter(number, kind, user, clean, sender, chance.random())


def _sender(raw):
    found = re.search(rb"(?im)^from:.*?([\w.+=-]+@[\w.-]+)", raw.partition(b"\n\n")[0])
    return found[1].decode().lower() if found else ""


def _fate(letter):
    left = letter.luck
    for name, share in HABITS.get(
        (letter.kind, letter.folder, letter.user < TIDY_USERS), {}
    ).items():
        if (left := left - share) < 0:
            return name
    return "unread"


class Maildirs:
    def __init__(self, root, start):
        self.root, self.start = root, start
        for user in range(USERS):
            for folder in _FOLDERS:
                for part in "cur", "new", "tmp":
                    (self._folder(user, folder) / part).mkdir(parents=True)
                (self._folder(user, folder) / "dovecot-keywords").write_text("0 $NBMilterFiled\n")

    def deliver(self, letter, headers):
        at = self.start + letter.day * DAY + letter.number % 40000
        filed = "a" if headers and letter.folder == "junk" else ""
        name = f"cur/{at}.M{letter.number}.mx:2,{filed}"
        top = [
            f"Delivered-To: {letter.recipient}\n",
            f"Received: by mx.example.org (Postfix) id {letter.number:X}; {formatdate(at)}\n",
            *(f"{header}: {value}\n" for header, value in headers.items()),
        ]
        letter.path = self._folder(letter.user, letter.folder) / name
        letter.path.write_bytes("".join(top).encode() + letter.raw)
        os.utime(letter.path, (at, at))

    def handle(self, letter):
        """Its user comes across it."""
        letter.fate = _fate(letter)
        letter.folder = _MOVED_TO.get(letter.fate, letter.folder)
        name, _, keywords = letter.path.name.rpartition(",")
        flags = {"unread": "", "answered": "RS"}.get(letter.fate, "S")
        folder = self._folder(letter.user, letter.folder)
        letter.path = letter.path.rename(folder / f"cur/{name},{flags}{keywords}")

    def _folder(self, user, folder):
        return self.root / f"example.org/u{user}/Maildir" / _FOLDERS[folder]
