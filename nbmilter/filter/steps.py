"""The steps that come before the model, in their order. The first that has an answer decides.

The administrator's word comes first, and then that of the users who get the message. They share
one verdict, so it is the kindest: all of them must have junked the sender, and it is enough that
one of them knows the sender. scanner.py says what each answer does to the score.
"""

from collections.abc import Callable
from functools import cached_property

from nbmilter.config.settings import Settings
from nbmilter.filter.policy import Envelope
from nbmilter.labels import Rule
from nbmilter.mail import outgoing, sender
from nbmilter.mail.message import Message
from nbmilter.mail.sender import Proof, Sender
from nbmilter.store.sender_files import Directory, SenderFiles, Standing, Table, entry


class Delivery:
    """One message and its envelope. A fact is worked out only if a step asks for it."""

    def __init__(
        self, settings: Settings, files: SenderFiles, envelope: Envelope, message: Message
    ) -> None:
        self.settings, self.envelope, self.message = settings, envelope, message
        self.is_relayed = envelope.client in settings.relays
        self.key = b""  # of the seals
        self.tables: dict[str, Table] = {}  # of the recipients who are known, by user
        self.has_strangers = False  # recipients who are not
        self._files, self._directory = files, Directory()

    def find_users(self) -> None:
        self._directory = self._files.directory()
        self.key = self._directory.key
        owners = [self._owners(recipient) for recipient in self.envelope.recipients]
        self.has_strangers = not all(owners)
        self.tables = {user: self._files.table(user) for user in set().union(*owners)}

    @property
    def is_shared(self) -> bool:
        return len(self.envelope.recipients) > 1 or len(self.tables) > 1

    @cached_property
    def authors(self) -> list[Sender]:
        return sender.authors(self.message)

    @property
    def author(self) -> str:
        """Nothing if there are several, since a reader may be shown any of them."""
        return str(self.authors[0]) if len(self.authors) == 1 else ""

    @cached_property
    def proof(self) -> Proof:
        server = self.settings.allow.authserv_id
        return sender.proof(self.message, self.authors[0], server, relayed=self.is_relayed)

    def is_from(self, user: str) -> bool:
        return user in self._owners(self.author) or self.author in self.envelope.recipients

    def _owners(self, address: str) -> set[str]:
        return set(self._directory.owners(address, self.settings.recipient_delimiter))


def _allowed(mail: Delivery) -> Rule | None:
    allow = mail.settings.allow
    is_allowed = (
        mail.envelope.client in allow.networks
        or (allow.unauthenticated_senders and mail.author in allow.unauthenticated_senders)
        or (allow.senders and mail.author in allow.senders and mail.proof is Proof.PASS)
    )
    return Rule.ALLOW if is_allowed else None


def _blocked(mail: Delivery) -> Rule | None:
    block = mail.settings.block
    senders = [mail.envelope.sender, *map(str, mail.authors)] if block.senders else []
    is_blocked = mail.envelope.client in block.networks or any(x in block.senders for x in senders)
    return Rule.BLOCK if is_blocked else None


def _gtube(mail: Delivery) -> Rule | None:
    return Rule.GTUBE if mail.message.is_gtube else None


def _junked(mail: Delivery) -> Rule | None:
    """Spam often bears a user's own address, and junking that must not junk the user."""
    if mail.has_strangers or not mail.tables or not mail.author:
        return None
    junked = entry(Standing.JUNKED, mail.author)
    if_forged = entry(Standing.JUNKED_IF_FORGED, mail.author) if mail.proof is Proof.FAIL else 0
    for user, table in mail.tables.items():
        if not ((junked in table and not mail.is_from(user)) or (if_forged and if_forged in table)):
            return None
    return Rule.JUNKED


def _correspondent(mail: Delivery) -> Rule | None:
    if not mail.tables or not mail.author:
        return None
    known = [entry(Standing.CORRESPONDENT, mail.author)]
    return _trust(mail, known, Rule.CORRESPONDENT, Rule.UNPROVEN_CORRESPONDENT)


def _reply(mail: Delivery) -> Rule | None:
    if not mail.tables or not mail.author:
        return None
    sent = [entry(Standing.SENT, name) for name in outgoing.answers(mail.message)]
    return _trust(mail, sent, Rule.REPLY, Rule.UNPROVEN_REPLY)


def _trust(mail: Delivery, entries: list[int], proven: Rule, unproven: Rule) -> Rule | None:
    users = [user for user, table in mail.tables.items() for each in entries if each in table]
    if not users or mail.proof is Proof.FAIL:
        return None
    if mail.proof is Proof.PASS:
        return proven
    return None if all(map(mail.is_from, users)) else unproven


STEPS: tuple[Callable[[Delivery], Rule | None], ...] = (
    _allowed,
    _blocked,
    _gtube,
    _junked,
    _correspondent,
    _reply,
)


def first_answer(mail: Delivery) -> tuple[Rule | None, Exception | None]:
    """Also what went wrong, if anything did. A step that fails has no answer."""
    failure = None
    for step in (Delivery.find_users, *STEPS) if mail.settings.user_senders else STEPS:
        try:
            if rule := step(mail):
                return rule, failure
        except Exception as error:  # noqa: BLE001 - the boundary around one step
            failure = error
    return None, failure
