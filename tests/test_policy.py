import math
from ipaddress import ip_address

import pytest

from nbmilter.filter.policy import Envelope, Policy
from tests.mail.reading import read

OWN = b"Authentication-Results: mx.example.org; "


@pytest.fixture
def policy(site):
    site.configure(
        thresholds={"reject": 15},
        recipients={
            "Example.NET": {"spam": 7, "reject": 20},
            "boss@example.net": {"reject": None},
            "strict@example.org": {"spam": 3, "reject": 8},
        },
        allow={
            "networks": ["192.0.2.0/24"],
            "senders": ["bank.example"],
            "unauthenticated_senders": ["printer@example.org"],
            "authserv_id": "mx.example.org",
        },
        block={"networks": ["198.51.100.0/24"], "senders": ["@pest.example"]},
    )
    return Policy(site.settings)


@pytest.mark.parametrize(
    ("recipients", "expected"),
    [
        (["<a@example.org>"], (5, 15)),
        (["<A@EXAMPLE.net>"], (7, 20)),
        (["<boss+news@example.net>"], (7, math.inf)),
        (["<strict@example.org>"], (3, 8)),
        (["<strict@example.org>", "<a@example.net>"], (7, 20)),
        (["<Postmaster>"], (5, math.inf)),
        (["<abuse@example.org>", "<strict@example.org>"], (5, math.inf)),
    ],
)
def test_all_recipients_have_to_agree(policy, recipients, expected):
    assert policy.thresholds(Envelope(recipients=recipients)) == expected


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        (OWN + b"dkim=pass (2048-bit key; good) header.d=bank.example\n", "allow"),
        (OWN + b"dkim=none; spf=pass smtp.mailfrom=x@bank.example\n", "allow"),
        (OWN + b"dmarc=pass (p=none) header.from=bank.example\n", "allow"),
        (b"", ""),
        (OWN + b"dkim=fail header.d=bank.example\n", ""),
        (OWN + b"dkim=pass header.d=bank.example.evil.example\n", ""),
        (b"Authentication-Results: other.example; dkim=pass header.d=bank.example\n", ""),
        (OWN + b"dkim=none\n" + OWN + b"dmarc=pass header.from=bank.example\n", ""),
        (OWN + b'spf=none smtp.mailfrom="; dkim=pass header.d=bank.example "@x.example\n', ""),
    ],
)
def test_an_allowed_sender_needs_the_sites_own_proof(policy, results, expected):
    message = read(results + b"From: Bank <info@Bank.example>\n\nhello")
    assert policy.listing(Envelope(), message) == expected


@pytest.mark.parametrize(
    ("client", "sender", "author", "expected"),
    [
        ("203.0.113.1", "<>", b"printer@example.org", "allow"),
        ("203.0.113.1", "<>", b'"printer@example.org" <x@example.com>', ""),
        ("203.0.113.1", "<>", b"printer@example.org, x@example.com", ""),
        ("192.0.2.7", "<x@pest.example>", b"x@example.com", "allow"),
        ("198.51.100.7", "<>", b"x@example.com", "block"),
        ("203.0.113.1", "<x@pest.example>", b"x@example.com", "block"),
        ("203.0.113.1", "<>", b"x@pest.example", "block"),
        ("203.0.113.1", "<>", b"(" * 5000, ""),
    ],
)
def test_the_lists(policy, client, sender, author, expected):
    envelope = Envelope(ip_address(client), sender=sender)
    assert policy.listing(envelope, read(b"From: " + author + b"\n\nhello")) == expected
