"""The daemon's decision on a message, without the daemon."""

import itertools
import re
from ipaddress import ip_address

from nbmilter.filter.decision import Filter
from nbmilter.filter.policy import Envelope
from nbmilter.mail import address
from nbmilter.store import model_file
from tests import samples
from tests.mail.reading import read

_numbers = itertools.count(7000)


def mail_from(author, kind="ham", above=""):
    """A new message each time."""
    message = samples.message(kind, next(_numbers))
    return above.encode() + re.sub(rb"(?m)^From: .*", f"From: {author}".encode(), message)


def decide(site, message, to=("ann@example.org",), client="203.0.113.200", sender="<>"):
    recipients = [address.normal(each) for each in to]
    envelope = Envelope(ip_address(client), sender=address.normal(sender), recipients=recipients)
    return Filter(site.settings, model_file.load(site.state)).decide(envelope, read(message))
