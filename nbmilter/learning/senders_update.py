"""Gathers signs for users' senders, and adds them to the ledger.

It also works out whose each address is. A mailbox owns the address of its name. Any other address
belongs to all the mailboxes in which mail lies that has the daemon's seal for it.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from zlib import crc32

from nbmilter.config.settings import Settings
from nbmilter.filter.correspondents import Letter
from nbmilter.learning.people import People
from nbmilter.learning.senders import Kind, Senders, Sign
from nbmilter.mail import address
from nbmilter.mail.sender import Proof
from nbmilter.monitoring.history import Record
from nbmilter.store import database, senders, state
from nbmilter.store.sender_files import Directory
from nbmilter.store.senders import SenderLedger

MOST_USERS = 100_000  # past which outgoing mail makes no new one
MOST_ALIASES = 200  # of each user
_ABSENCE_SECONDS = 60 * 86400  # after which a mailbox is gone, or has left an alias
_DAY = 86400


class Update:
    def __init__(self) -> None:
        self.mailboxes: set[str] = set()
        self._signs: defaultdict[str, list[tuple[str, Sign]]] = defaultdict(list)
        self._sent: defaultdict[str, dict[str, float]] = defaultdict(dict)
        self._closed: defaultdict[str, set[str]] = defaultdict(set)
        self._sealed: defaultdict[str, dict[str, int]] = defaultdict(dict)

    def add(self, user: str, sender: str, sign: Sign) -> None:
        self._signs[user].append((sender, sign))

    def add_recorded(self, user: str, record: Record, kind: Kind, at: float) -> None:
        if record.author:
            proof = record.proof if kind is Kind.JUNKED else Proof.PASS
            self.add(
                user,
                record.author,
                Sign(kind, _hash(record), int(record.at), at, proof, time.time()),
            )

    def add_letter(self, user: str, recipients: Iterable[str], message_id: str, at: float) -> None:
        """The daemon and Sent both bring a letter, and its id makes that one sign."""
        sign = Sign(Kind.WRITTEN_TO, crc32((message_id or str(at)).encode()), int(at), at)
        self._signs[user] += [(recipient, sign) for recipient in recipients if "@" in recipient]
        if message_id:
            self._sent[user][message_id] = at

    def close_threads(self, user: str, message_ids: Iterable[str]) -> None:
        """A reply was junked, so the ids that it quoted are known to the wrong people."""
        self._closed[user].update(message_ids)

    def add_sealed(self, user: str, alias: str, at: int) -> None:
        own = self._sealed[alias]
        own[user] = max(own.get(user, 0), at - at % _DAY)

    def record(self, ledger: SenderLedger) -> None:
        directory, now = ledger.directory(), time.time()
        for user in list(self._signs):
            directory.users.setdefault(user, 0)
            with editing(ledger, user) as own:
                for sender, sign in self._signs.pop(user):
                    own.add(sender, sign)
                own.sent |= self._sent[user]
                for message_id in self._closed[user]:
                    own.sent.pop(message_id, None)
        if self.mailboxes:
            self._note_mailboxes(directory, int(now - now % _DAY))
            self._note_sealed(directory)
        ledger.save_directory(directory)

    def _note_mailboxes(self, directory: Directory, today: int) -> None:
        gone = [user for user, seen in directory.users.items() if seen < today - _ABSENCE_SECONDS]
        directory.users |= dict.fromkeys(gone, 0) | dict.fromkeys(sorted(self.mailboxes), today)

    def _note_sealed(self, directory: Directory) -> None:
        by_user = defaultdict(list)
        for alias in directory.sealed.keys() | self._sealed.keys():
            seen = dict(directory.sealed.get(alias, {}))
            seen |= {user: max(at, seen.get(user, 0)) for user, at in self._sealed[alias].items()}
            if seen.keys() == {alias}:  # its name says as much
                continue
            for user, at in seen.items():
                if at > max(seen.values()) - _ABSENCE_SECONDS:
                    by_user[user].append((at, alias))
        directory.sealed, directory.domains = {}, {}
        for user, own in sorted(by_user.items()):
            for at, alias in sorted(own)[-MOST_ALIASES:]:
                directory.sealed.setdefault(alias, {})[user] = at
            if "@" not in user:
                directory.domains[user] = sorted({address.split(alias)[1] for _, alias in own})


def take_back_teaching(ledger: SenderLedger, user: str, record: Record) -> None:
    with editing(ledger, user) as own:
        if signs := own.signs.get(record.author):
            signs[:] = [x for x in signs if (x.kind, x.message) != (Kind.TAUGHT, _hash(record))]


def _hash(record: Record) -> int:
    return crc32((record.message_id + record.seal).encode() if record.seal else record.key)


@contextmanager
def editing(ledger: SenderLedger, user: str) -> Iterator[Senders]:
    own = Senders.unpack(before := ledger.signs(user))
    yield own
    published = own.settle(time.time())
    if (signs := own.pack()) != before:
        ledger.save(user, signs, published)


@contextmanager
def writing(settings: Settings) -> Iterator[SenderLedger]:
    """A turn at the ledger that leaves the model alone."""
    state.prepare(settings.state)
    with state.locked(settings.state):
        with database.writing(settings) as connection:
            yield SenderLedger(connection)
        senders.publish(settings)


def record_letters(settings: Settings, letters: Iterable[Letter]) -> None:
    with writing(settings) as ledger:
        update, directory = Update(), ledger.directory()
        people = People(directory, settings)
        for letter in letters:
            for user in people.writers(letter.login, letter.sender):
                if user.isprintable() and (
                    user in directory.users or len(directory.users) < MOST_USERS
                ):
                    update.add_letter(user, letter.recipients, letter.message_id, letter.at)
        update.record(ledger)
