"""What the site's settings say about one delivery."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import ip_address

from msgspec import UNSET

from nbmilter.config.lists import IP, Entry, pattern, patterns_for
from nbmilter.config.settings import Settings
from nbmilter.mail import address
from nbmilter.mail.message import Message

_ALWAYS_REACHABLE = ("postmaster", "abuse")
_MOST_RELAY_HOPS = 10
# The last address before `by` is the one that the server saw. The client chose any earlier one.
_RECEIVED_FROM = re.compile(r"from\s.*\[(?:IPv6:)?([\da-f.:]+)\]", re.IGNORECASE | re.DOTALL)


@dataclass(slots=True)
class Envelope:
    """Its addresses are `address.normal`."""

    client: IP | None = None
    is_local: bool = False  # from the sendmail command
    is_relayed: bool = False  # the client is one of the `relays`
    login: str = ""
    sender: str = ""
    recipients: list[str] = field(default_factory=list)


class Policy:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._recipients = {pattern(Entry(name)): own for name, own in settings.recipients.items()}
        self._thresholds_of = lru_cache(4096)(self._look_up_thresholds)

    def exemption(self, envelope: Envelope) -> str:
        """Why this mail gets no verdict, or nothing."""
        if envelope.login:
            return "authenticated"
        if envelope.is_local:
            return "local"
        is_trusted = envelope.client in self._settings.trusted_networks
        return "trusted_network" if is_trusted and not self._is_a_relay(envelope) else ""

    def as_received(self, envelope: Envelope, message: Message) -> Message:
        """Note in the envelope whether a relay sent it, and leave out the relay's own hops."""
        if not self._is_a_relay(envelope):
            return message
        envelope.is_relayed = True
        return self._before_the_relay(message)

    def _is_a_relay(self, envelope: Envelope) -> bool:
        return envelope.client in self._settings.relays

    def _before_the_relay(self, message: Message) -> Message:
        """As the relay got it: without its `Received` line, or lines if it passed it to itself."""
        hops = message.headers.get("received", [])
        own = 1
        while own <= min(len(hops), _MOST_RELAY_HOPS) and self._is_within_a_relay(hops[own - 1]):
            own += 1
        return message.with_first_hops(len(hops) - own)

    def thresholds(self, envelope: Envelope) -> tuple[set[float], float]:
        """The recipients' scores of spam, and the score at which all of them would reject."""
        spam, reject = zip(*map(self._thresholds_of, envelope.recipients or [""]), strict=True)
        return set(spam), max(reject)

    def _is_within_a_relay(self, hop: str) -> bool:
        with suppress(ValueError):
            if found := _RECEIVED_FROM.match(re.split(r"\sby\s", hop[:1000])[0]):
                client = ip_address(found[1])
                return client.is_loopback or client in self._settings.relays
        return False

    def _look_up_thresholds(self, recipient: str) -> tuple[float, float]:
        settings = self._settings
        spam, reject = settings.thresholds.spam, settings.thresholds.reject
        for name in reversed(patterns_for(recipient, settings.recipient_delimiter)):
            if own := self._recipients.get(name):
                spam = spam if own.spam is UNSET else own.spam
                reject = reject if own.reject is UNSET else own.reject
        user = address.split(address.without_extension(recipient, settings.recipient_delimiter))[0]
        if reject is None or user in _ALWAYS_REACHABLE:
            return spam, math.inf
        return spam, max(reject, spam)
