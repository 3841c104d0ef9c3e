"""From the logins and addresses that the daemon sees to the names of users."""

from collections.abc import Collection

from nbmilter.config.settings import Settings
from nbmilter.mail import address
from nbmilter.mailboxes.mailbox import user_named
from nbmilter.store.sender_files import Directory


class People:
    """Somebody who has no mailbox is known by their login or their address."""

    def __init__(self, directory: Directory, settings: Settings) -> None:
        self._directory, self._delimiters = directory, settings.recipient_delimiter
        self._mailboxes = directory.mailboxes()

    def owners(self, normal_address: str) -> Collection[str]:
        known = self._directory.owners(normal_address, self._delimiters)
        return known or [address.without_extension(normal_address, self._delimiters)]

    def writers(self, login: str, sender: str) -> Collection[str]:
        """Of outgoing mail. Somebody who has signed in can give any sender."""
        if not login:
            return self.owners(sender)
        user = user_named(login.lower(), self._mailboxes)
        return [user if user in self._mailboxes or user.isascii() else address.normal(user)]

    def is_for(self, user: str, recipient: str) -> bool:
        """Whether the user gets the mail to this address."""
        directory = self._directory
        if owners := directory.owners(recipient, self._delimiters):
            return user in owners or user in directory.readers(recipient, self._delimiters)
        plain = address.without_extension(recipient, self._delimiters)
        return user == plain or (user not in directory.domains and user == address.split(plain)[0])
