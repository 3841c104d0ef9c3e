"""Every mailbox that the settings name."""

from collections.abc import Callable, Sequence
from functools import partial
from os.path import normpath

from nbmilter.config.retrain import Imap, Retrain
from nbmilter.errors import Error
from nbmilter.labels import ADMINISTRATOR
from nbmilter.mailboxes import maildir
from nbmilter.mailboxes.mailbox import Mailbox


def mailboxes(settings: Retrain) -> tuple[list[Mailbox], list[str]]:
    """The mailboxes, each once, and what is wrong with any source that gave none."""
    sources: list[Callable[[], Sequence[Mailbox]]] = [
        *(partial(maildir.mailboxes, pattern, settings.folders) for pattern in settings.maildirs),
        *(partial(_imap_mailboxes, server, settings) for server in settings.imap),
    ]
    found: dict[str, Mailbox] = {}
    problems = []
    for source in sources:
        try:
            found |= {normpath(mailbox.address): mailbox for mailbox in source()}
        except Error as error:
            problems.append(str(error))
    return [each for each in found.values() if not is_ignored(each.user, settings)], problems


def unreadable_folders(mailboxes: Sequence[Mailbox]) -> list[str]:
    """What these mailboxes have had to leave out so far."""
    return [
        f"{mailbox.address}: {'INBOX' if place == '.' else place}: {reason}"
        for mailbox in mailboxes
        for place, reason in mailbox.unreadable.items()
    ]


def user_at(address: str) -> str:
    """Whose mailbox has this `address`."""
    if address.startswith("imap://"):
        return address.removeprefix("imap://").rpartition("@")[0].lower()
    return maildir.owner(address)


def is_ignored(user: str, settings: Retrain) -> bool:
    """A name without a domain is ignored in every domain."""
    if user == ADMINISTRATOR or not user.isprintable():
        return True  # no real account, and it must not pass for another
    return any(name.lower() in (user, user.partition("@")[0]) for name in settings.ignore_users)


def _imap_mailboxes(server: Imap, settings: Retrain) -> Sequence[Mailbox]:
    from nbmilter.mailboxes import imap

    return imap.mailboxes(server, settings.folders)
