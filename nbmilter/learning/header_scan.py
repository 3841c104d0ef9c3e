"""Reads the signs for users' senders in their mailboxes. senders.py says what follows from them.

The model needs only a sample of the mail, but a user's senders need all of it. So the headers of
each new message are read, and once more when it has been read, which makes it kept. A night has
room for so many, and what it leaves waits for the next.
"""

import time
from zlib import crc32

from msgspec.structs import replace

from nbmilter.config.settings import Settings
from nbmilter.labels import Label, Verdict
from nbmilter.learning.senders import Kind, Sign
from nbmilter.learning.senders_update import Update
from nbmilter.mail import outgoing, seal, sender
from nbmilter.mail.message import Message, parse_headers
from nbmilter.mail.stored import Mail
from nbmilter.mailboxes.batch import Skipped, attempt
from nbmilter.mailboxes.folders import Folder
from nbmilter.mailboxes.mailbox import Entry, Mailbox

MOST_HEADERS = 250_000  # in one run, shared among the mailboxes
FEWEST_HEADERS = 200  # that each mailbox gets even so


class HeaderScan:
    def __init__(self, settings: Settings, key: bytes, last_look: float, mailboxes: int) -> None:
        self.update = Update()
        self._key, self._last_look = key, last_look
        self._authserv_id = settings.allow.authserv_id
        self._has_reports = bool(settings.reports)
        self._share = max(MOST_HEADERS // (mailboxes or 1), FEWEST_HEADERS)

    def look(self, mailbox: Mailbox, entries: list[Entry], scanned: dict[int, bool]) -> None:
        """`scanned` says of each entry that has been seen whether it had been read by then."""
        due = [entry for entry in entries if _is_read_and_kept(entry) > scanned.get(entry.key, -1)]
        due.sort(key=lambda entry: -entry.arrived)
        chosen = sorted(due[: self._share], key=lambda entry: entry.place)
        for entry, mail in mailbox.read(chosen, heads=True) if chosen else ():
            scanned[entry.key] = _is_read_and_kept(entry)
            if not isinstance(mail, Skipped) and isinstance(head := attempt(_head, mail), Message):
                self._read(mailbox.user, entry, head)

    def note_move(self, user: str, message: Message, label: Label, arrived: int, at: float) -> None:
        """`at` is when it was made, or 0 if a look at the mailbox found it."""
        if label is Label.HAM:
            self._note(user, message, Kind.RESCUED, arrived, at or time.time())
        else:
            self._note(user, message, Kind.JUNKED, arrived, at or self._earliest(arrived))
            self.update.close_threads(user, outgoing.answers(message))

    def _read(self, user: str, entry: Entry, message: Message) -> None:
        if entry.folder is Folder.SENT:
            if outgoing.is_personal(message):
                recipients = [] if outgoing.is_a_forward(message) else outgoing.addressees(message)
                at = min(entry.arrived + 1, time.time())
                self.update.add_letter(user, recipients, outgoing.message_id(message), at)
            return
        if sealed := seal.recipient(self._key, message):
            self.update.add_sealed(user, *sealed)
        is_flagged = (stamp := message.stamp) and stamp.verdict is Verdict.SPAM
        if entry.folder is Folder.KEPT and entry.marks.answered:
            self._note(user, message, Kind.ANSWERED, entry.arrived, self._earliest(entry.arrived))
        elif _is_read_and_kept(entry) and not is_flagged:
            self._note(user, message, Kind.KEPT, entry.arrived, entry.arrived)

    def _earliest(self, arrived: int) -> float:
        """When the user can first have done what we now see. Arrivals are in whole seconds."""
        return min(max(arrived + 1, self._last_look), time.time())

    def _note(self, user: str, message: Message, kind: Kind, arrived: int, at: float) -> None:
        if not (author := sender.of(message)):
            return
        name = "\n".join(map(message.header, ("received", "message-id", "date", "subject")))
        if self._has_reports and (stamp := message.stamp) and stamp.seal:
            # Webmail may report a message as well as move it, and that must count once.
            name = outgoing.message_id(message.as_the_daemon_saw_it()) + stamp.seal
        sign = Sign(kind, crc32(name.encode()), arrived, at)
        if kind is Kind.JUNKED:
            relayed = bool((stamp := message.stamp) and stamp.via)
            proof = sender.proof_if_checked(
                message, author.domain, self._authserv_id, relayed=relayed
            )
            sign = replace(sign, proof=proof, noticed=time.time())
        self.update.add(user, str(author), sign)


def _is_read_and_kept(entry: Entry) -> bool:
    return entry.folder is Folder.KEPT and entry.marks.read


def _head(mail: Mail) -> Message:
    return parse_headers(mail.raw)
