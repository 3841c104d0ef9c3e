"""What the site's settings do to a message: lists, recipients' thresholds and relays."""

import re
from ipaddress import ip_address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbmilter.config.lists import Entry, Networks
from nbmilter.errors import Error
from nbmilter.filter import steps
from nbmilter.filter.policy import Envelope, Policy
from tests import samples
from tests.filter.deciding import decide, mail_from

OWN = "Authentication-Results: mx.example.org; "
[SPAM] = samples.spam(1, first=5000)
LISTS = {
    "allow": {
        "networks": ["192.0.2.0/24"],
        "senders": ["bank.example"],
        "unauthenticated_senders": ["printer@example.org"],
        "authserv_id": "mx.example.org",
    },
    "block": {"networks": ["198.51.100.0/24"], "senders": ["@pest.example"]},
}


def rule(site, author, above="", **envelope):
    return decide(site, f"{above}From: {author}\n\nhello".encode(), **envelope).stamp.override


@pytest.mark.parametrize(
    ("recipients", "verdict", "action"),
    [
        (["<a@example.org>"], "spam", "reject"),
        (["<A@EXAMPLE.net>"], "spam", "tag"),
        (["<a@example.org>", "<a@example.net>"], "spam", "tag"),
        (["<a@example.org>", "<boss@example.net>"], "ham", "accept"),
        (["<boss+news@example.net>"], "ham", "accept"),
        (["<boss-news@example.net>"], "ham", "accept"),
        (['<"boss"@example.net.>'], "ham", "accept"),
        (["<@relay.example,@other.example:boss@example.net>"], "ham", "accept"),
        (["<a@xn--bcher-kva.example>"], "ham", "accept"),
        (["<a@BÜCHER.example>"], "ham", "accept"),
        (["<Postmaster>"], "spam", "tag"),
        (["<abuse+x@example.org>", "<a@example.org>"], "spam", "tag"),
    ],
)
def test_all_recipients_have_to_agree(trained_site, recipients, verdict, action):
    lenient = {"spam": 900}
    trained_site.configure(
        thresholds={"reject": 5},
        recipient_delimiter="+-",
        recipients={
            "Example.NET": {"reject": None},
            "boss@example.net": lenient,
            "bücher.example": lenient,
        },
    )
    decision = decide(trained_site, SPAM, to=recipients)
    assert (decision.stamp.verdict, decision.action) == (verdict, action)


def test_no_header_shows_the_threshold_of_another_recipient(trained_site):
    trained_site.configure(recipients={"boss@example.org": {"spam": 900}})
    alone = dict(decide(trained_site, SPAM, to=["boss@example.org"]).add)
    shared = dict(decide(trained_site, SPAM, to=["ann@example.org", "boss@example.org"]).add)
    assert alone["X-Spam-Status"].endswith("required=900.0")
    assert re.fullmatch(r"No, score=[34]\.\d required=5.0", shared["X-Spam-Status"])


@pytest.mark.parametrize(
    "results",
    [
        OWN + "dkim=pass (2048-bit key; good) header.d=bank.example\n",
        OWN + "dkim=none; spf=pass smtp.mailfrom=x@bank.example\n",
        OWN + 'spf=fail smtp.mailfrom=a.example;\n\tDKIM=Pass header.d="Bank.example"\n',
        OWN + "dmarc=pass (p=none) header.from=bank.example\n",
        OWN + "dkim=pass header.i=@bank.example\n",
        OWN + "dmarc=none header.from=bank.example\n" + OWN + "dkim=pass header.d=bank.example\n",
        OWN + "arc=none\n" + OWN + "dkim=pass header.d=bank.example\n",
        "Authentication-Results: mx.example.org/4Yx; dkim=pass header.d=bank.example\n",
    ],
)
def test_the_sites_own_pass_is_proof(site, results):
    site.configure(**LISTS)
    assert rule(site, "=?utf-8?q?M=C3=BCller=2C_Hans?= <hans@Bank.example>", results) == "allow"


@pytest.mark.parametrize(
    "results",
    [
        "",
        OWN + "dkim=fail header.d=bank.example\n",
        OWN + "dkim=pass header.d=bank.example.evil.example\n",
        OWN + "dkim=pass header.d=evil.example header.i=@bank.example\n",
        OWN + 'dkim=pass reason="header.d=bank.example" header.d=evil.example\n',
        "Authentication-Results: other.example; dkim=pass header.d=bank.example\n",
        OWN + "dkim=none\n" + OWN + "dmarc=pass header.from=bank.example\n",
        OWN + "dkim=none\n" + OWN + "dkim=pass header.d=bank.example\n",
        OWN + "dkim=pass header.d=bank.example\n" + OWN + "dmarc=fail header.from=bank.example\n",
        OWN + "none\n" + OWN + "dkim=pass header.d=bank.example\n",
        OWN + "dmarc=fail header.from=bank.example\n" + OWN + "dkim=pass header.d=bank.example\n",
        OWN + 'spf=none smtp.mailfrom="; dkim=pass header.d=bank.example "@x.example\n',
        OWN + 'spf=pass smtp.mailfrom="a@bank.example b"@evil.example\n',
        OWN
        + 'spf=none smtp.mailfrom="=?utf-8?q?=22;dkim=3Dpass_header.d=3Dbank.example_=22?="@x\n',
        OWN + "spf=none (a (b) ; dkim=pass header.d=bank.example c) smtp.mailfrom=x.example\n",
    ],
)
def test_nothing_else_is_proof(site, results):
    site.configure(**LISTS)
    assert rule(site, "hans@bank.example", results) == ""


@pytest.mark.parametrize(
    ("client", "sender", "author", "expected"),
    [
        ("203.0.113.1", "<>", "printer@example.org", "allow"),
        ("203.0.113.1", "<>", '"printer@example.org" <x@example.com>', ""),
        ("203.0.113.1", "<>", "printer@example.org, x@example.com", ""),
        ("192.0.2.7", "<x@pest.example>", "x@example.com", "allow"),
        ("198.51.100.7", "<>", "x@example.com", "block"),
        ("203.0.113.1", "<x@pest.example>", "x@example.com", "block"),
        ("203.0.113.1", "<>", "help@shop.example <a@pest.example>", "block"),
        ("203.0.113.1", "<>", f"a@pest.example {'(' * 290}\nFrom: b@c {'(' * 290}", "block"),
        ("203.0.113.1", "<>", "(" * 5000, ""),
    ],
)
def test_the_lists_apply_even_while_untrained(site, client, sender, author, expected):
    site.configure(**LISTS)
    assert rule(site, author, client=client, sender=sender) == expected


@pytest.mark.parametrize(
    ("entry", "matches", "misses"),
    [
        ("*@star.example", "a@star.example", "a@sub.star.example"),
        (".dot.example", "a@x.y.dot.example", "a@dot.example"),
        ("*.dot.example", "a@x.dot.example", "a@notdot.example"),
        ("*@*.dot.example", "a@x.dot.example", "a@dot.example"),
        ("<Ann@example.com>", "ann+shop@example.com", "anna@example.com"),
        ("Ann Smith <ann@example.com>", "ann@example.com", "smith@example.com"),
        ("mailto:ann@example.com", "ann@example.com", "bob@example.com"),
        ("bücher.example", "a@xn--bcher-kva.example", "a@bucher.example"),
        ("xn--strae-oqa.example.", "a@straße.example", "a@strasse.example"),
    ],
)
def test_entries_as_people_type_them(site, entry, matches, misses):
    site.configure(block={"senders": [entry]})
    assert (rule(site, matches), rule(site, misses)) == ("block", "")


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ("a.example,b.example", "holds a comma"),
        ("pest.example REJECT", "holds a comma or a space"),
        ("news*@pest.example", "wildcard"),
        ("pest.*", "wildcard"),
        ("198.51.100.7", "an IP address"),
        ("ann@", "not an address"),
        ("https://pest.example/", "not an address"),
        ("/no/such/list", "cannot read /no/such/list"),
    ],
)
def test_an_entry_that_cannot_match_is_refused(site, entry, reason):
    site.configure(block={"senders": [entry]})
    with pytest.raises(Error, match=f"block.senders: .*{reason}"):
        rule(site, "a@example.com")


def test_a_list_in_a_file_of_its_own(site):
    text = (
        '\ufeffOur pests\r\n# All\r\n\r\nA@pest.example  # since May\r\n"b.example";c.example,\r\n'
    )
    (site.folder / "pests").write_text(text)
    (site.folder / "nets").write_text("198.51.100.0/24\n10.0.0.1/8\n")
    site.configure(block={"senders": ["./pests", "d.example"]})
    assert {rule(site, f"a@{name}.example") for name in ("pest", "b", "c", "d")} == {"block"}
    (site.folder / "pests").write_text("partner.example\tOK\n")
    with pytest.raises(Error, match="pests, line 1: 'OK' is not an address"):
        rule(site, "a@example.com")
    site.configure(block={"networks": str(site.folder / "nets")})
    with pytest.raises(Error, match=r"nets, line 2: 10\.0\.0\.1/8 has host bits set"):
        rule(site, "a@example.com")


NETWORKS = st.builds(
    lambda start, bits, base: ip_network((base + start, (32 if base == 0 else 128) - bits), False),
    st.integers(0, 255),
    st.integers(0, 7),
    st.sampled_from([0, 1 << 32]),
)


@given(st.lists(NETWORKS), NETWORKS)
def test_networks_hold_what_any_of_their_ranges_holds(ranges, probe):
    networks = Networks(Entry(str(each)) for each in ranges)
    for client in (probe.network_address, probe.broadcast_address):
        assert (client in networks) == any(client in each for each in ranges)


def test_a_step_that_fails_costs_no_score_and_rejects_nothing(trained_site, monkeypatch):
    trained_site.configure(thresholds={"reject": 5})
    before = decide(trained_site, SPAM)
    monkeypatch.setattr(steps, "STEPS", (lambda mail: 1 / 0, *steps.STEPS))
    after = decide(trained_site, SPAM)
    assert (before.action, after.action, after.stamp) == ("reject", "tag", before.stamp)
    assert isinstance(after.failure, ZeroDivisionError)


def test_a_relays_mail_is_tagged_as_if_it_had_come_directly(trained_site):
    relays = ["203.0.113.0/28", "127.0.0.1"]
    trained_site.configure(thresholds={"reject": 5}, relays=relays, **LISTS)
    hops = (
        b"Received: from localhost (localhost [127.0.0.1]) by backup.example.org; x\n"
        b"Received: from [127.0.0.1] (pest.example [198.51.100.9]) by backup.example.org; x\n"
    )
    direct = decide(trained_site, SPAM, client="203.0.113.99")
    relayed = decide(trained_site, hops + SPAM, client="203.0.113.1")
    assert (direct.action, relayed.action) == ("reject", "tag")
    assert relayed.stamp.score == direct.stamp.score
    stored = f"X-NBMilter: {dict(relayed.add)['X-NBMilter']}\n".encode() + hops + SPAM
    assert trained_site.check(trained_site.save([stored]))[0]["score"] == direct.stamp.score
    for result, expected in (("spf=pass smtp.mailfrom", ""), ("dkim=pass header.d", "allow")):
        message = mail_from("a@bank.example", above=f"{OWN}{result}=bank.example\n")
        assert decide(trained_site, message, client="203.0.113.1").stamp.override == expected
    policy = Policy(trained_site.settings)
    assert policy.exemption(Envelope(ip_address("127.0.0.1"))) == ""
    assert policy.exemption(Envelope(ip_address("127.0.0.2"))) == "trusted_network"
