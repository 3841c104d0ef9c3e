"""The steps that come before the model, in their order. The first that has an answer decides.

The administrator's word comes first, and then that of the users who get the message. They share
one verdict, so it is the kindest: all of them must have junked the sender, and it is enough that
one of them knows the sender. scanner.py says what each answer does to the score.
"""

from collections.abc import Callable

from nbmilter.config.settings import Settings
from nbmilter.filter.policy import Envelope
from nbmilter.labels import Rule
from nbmilter.mail import address, outgoing, sender
from nbmilter.mail.message import Message
from nbmilter.mail.sender import Proof
from nbmilter.store.sender_files import Directory, SenderFiles, Standing, Table, name_hash

_NOBODY = Directory()


class Delivery:
    """One message and its envelope. Its sender is read only if a step asks for it."""

    def __init__(
        self, settings: Settings, files: SenderFiles, envelope: Envelope, message: Message
    ) -> None:
        self.settings, self.envelope, self.message = settings, envelope, message
        self.directory = _NOBODY
        self.tables: dict[str, Table] = {}  # of the users whose addresses it is sent to
        self.others: set[str] = set()  # users who get copies, and recipients who are not known
        self.standings: list[Standing] = []  # the sender's, in each of the tables
        self._files = files
        self.known_authors: list[str] | None = None

    def find_users(self) -> None:
        self.directory = directory = self._files.directory()
        delimiters = self.settings.recipient_delimiter
        for recipient in self.envelope.recipients:
            owners = directory.owners(recipient, delimiters)
            self.others.update(directory.readers(recipient, delimiters) if owners else [""])
            for user in owners:
                self.tables[user] = self._files.table(user)
        self.others.difference_update(self.tables)
        if self.tables and (author := self.author()):
            hashed = name_hash(author)
            self.standings = [table.standing(hashed) for table in self.tables.values()]

    def is_shared(self) -> bool:
        return len(self.envelope.recipients) > 1 or len(self.tables) + len(self.others) > 1

    def authors(self) -> list[str]:
        if self.known_authors is None:
            self.known_authors = sender.authors(self.message)
        return self.known_authors

    def author(self) -> str:
        """Nothing if there are several, since a reader may be shown any of them."""
        return found[0] if len(found := self.authors()) == 1 else ""

    def proof(self) -> Proof:
        server, relayed = self.settings.allow.authserv_id, self.envelope.is_relayed
        return sender.proof(self.message, address.split(self.author())[1], server, relayed=relayed)

    def is_from(self, user: str) -> bool:
        """Whether it bears the user's own address."""
        author, recipients = self.author(), self.envelope.recipients
        domain = address.split(author)[1]
        is_local = "@" in user or any(address.split(each)[1] == domain for each in recipients)
        delimiters = self.settings.recipient_delimiter
        return author in recipients or (
            is_local and user in self.directory.owners(author, delimiters)
        )


def _allowed(mail: Delivery) -> Rule | None:
    allow = mail.settings.allow
    is_allowed = (
        mail.envelope.client in allow.networks
        or (allow.unauthenticated_senders and mail.author() in allow.unauthenticated_senders)
        or (allow.senders and mail.author() in allow.senders and mail.proof() is Proof.PASS)
    )
    return Rule.ALLOW if is_allowed else None


def _blocked(mail: Delivery) -> Rule | None:
    block = mail.settings.block
    for each in {mail.envelope.sender, *mail.authors()} if block.senders else ():
        if each in block.senders:
            return Rule.BLOCK
    return Rule.BLOCK if mail.envelope.client in block.networks else None


def _gtube(mail: Delivery) -> Rule | None:
    return Rule.GTUBE if mail.message.is_gtube else None


def _reply(mail: Delivery) -> Rule | None:
    if not mail.standings or not (thread := list(map(name_hash, outgoing.answers(mail.message)))):
        return None
    users = [
        user
        for user, table in mail.tables.items()
        for message_id in thread
        if table.standing(message_id).is_trusted
    ]
    return _trust(mail, users, Rule.REPLY, Rule.UNPROVEN_REPLY)


def _junked(mail: Delivery) -> Rule | None:
    """Spam often bears a user's own address, and junking that must not junk the user."""
    up_to = min([standing.junked_up_to for standing in mail.standings], default=0)
    if not up_to or mail.others or (proof := mail.proof()) > up_to:
        return None
    return Rule.JUNKED if proof is Proof.FAIL or not any(map(mail.is_from, mail.tables)) else None


def _correspondent(mail: Delivery) -> Rule | None:
    users = [user for user, own in zip(mail.tables, mail.standings, strict=False) if own.is_trusted]
    return _trust(mail, users, Rule.CORRESPONDENT, Rule.UNPROVEN_CORRESPONDENT)


def _trust(mail: Delivery, users: list[str], proven: Rule, unproven: Rule) -> Rule | None:
    if not users or (proof := mail.proof()) is Proof.FAIL:
        return None
    if proof is Proof.PASS:
        return proven
    return None if all(map(mail.is_from, users)) else unproven


STEPS: tuple[Callable[[Delivery], Rule | None], ...] = (
    _allowed,
    _blocked,
    _gtube,
    _reply,
    _junked,
    _correspondent,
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
