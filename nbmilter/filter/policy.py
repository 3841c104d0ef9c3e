"""What the site's settings say about one delivery, apart from the model's score.

Where the rules disagree, the one that is kinder to the message wins.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache, partial
from ipaddress import IPv4Address, IPv6Address

from msgspec import UNSET

from nbmilter.config.settings import Allow, Block, Settings
from nbmilter.config.values import Network
from nbmilter.mail import sender
from nbmilter.mail.authentication import proven_domains
from nbmilter.mail.message import Message

IP = IPv4Address | IPv6Address

_ALWAYS_REACHABLE = ("postmaster", "abuse")


@dataclass(slots=True)
class Envelope:
    client: IP | None = None
    is_local: bool = False  # from the sendmail command
    is_authenticated: bool = False
    sender: str = ""
    recipients: list[str] = field(default_factory=list)


class Policy:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._recipients = {_key(name): own for name, own in settings.recipients.items()}
        self._allowed = set(map(_key, settings.allow.senders))
        self._allowed_unproven = set(map(_key, settings.allow.unauthenticated_senders))
        self._blocked = set(map(_key, settings.block.senders))
        self._has_lists = (settings.allow, settings.block) != (Allow(), Block())
        # The same clients and recipients keep coming back.
        self._is_trusted = lru_cache(1024)(partial(_within, settings.trusted_networks))
        self._thresholds_of = lru_cache(4096)(self._look_up_thresholds)

    def exemption(self, envelope: Envelope) -> str:
        """Why this mail gets no verdict, or nothing."""
        if envelope.is_authenticated:
            return "authenticated"
        if envelope.is_local:
            return "local"
        return "trusted_network" if self._is_trusted(envelope.client) else ""

    def thresholds(self, envelope: Envelope) -> tuple[float, float]:
        """The scores at which all of the recipients would call it spam, and would reject it."""
        spam, reject = zip(*map(self._thresholds_of, envelope.recipients or [""]), strict=True)
        return max(spam), max(reject)

    def listing(self, envelope: Envelope, message: Message) -> str:
        """`allow`, `block` or nothing."""
        if not self._has_lists:
            return ""
        allow, block = self._settings.allow, self._settings.block
        authors = list(map(str, sender.authors(message)))
        if _within(allow.networks, envelope.client) or self._is_allowed(authors, message):
            return "allow"
        if _within(block.networks, envelope.client):
            return "block"
        senders = [envelope.sender, *authors]
        return "block" if any(self._blocked.intersection(_keys(s)) for s in senders) else ""

    def _is_allowed(self, authors: list[str], message: Message) -> bool:
        if len(authors) != 1:
            return False
        keys, server = _keys(authors[0]), self._settings.allow.authserv_id or ""
        return not self._allowed_unproven.isdisjoint(keys) or (
            not self._allowed.isdisjoint(keys) and keys[-1] in proven_domains(message, server)
        )

    def _look_up_thresholds(self, recipient: str) -> tuple[float, float]:
        spam, reject = self._settings.thresholds.spam, self._settings.thresholds.reject
        keys = _keys(recipient)
        for key in reversed(keys):
            if own := self._recipients.get(key):
                spam = spam if own.spam is UNSET else own.spam
                reject = reject if own.reject is UNSET else own.reject
        if reject is None or keys[1].partition("@")[0] in _ALWAYS_REACHABLE:
            return spam, math.inf
        return spam, max(reject, spam)


def _key(entry: str) -> str:
    return entry.lower().removeprefix("@")


def _keys(address: str) -> tuple[str, str, str]:
    """What a setting can name it by: the address, the address less its +extension, the domain."""
    address = address.strip("<>").lower()
    user, _, domain = address.partition("@")
    return address, f"{user.partition('+')[0]}@{domain}", domain


def _within(networks: tuple[Network, ...], client: IP | None) -> bool:
    return client is not None and any(client in network for network in networks)
