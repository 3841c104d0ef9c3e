"""Each user's senders on Postfix and Dovecot, behind OpenDKIM and OpenDMARC."""

import re
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.filter.deciding import mail_from
from tests.learning.test_end_to_end import arrival
from tests.servers.authentication import AUTHSERV_ID, Authentication
from tests.servers.base import wait_until
from tests.servers.daemon import ENGINES, Daemon
from tests.servers.dovecot import Dovecot
from tests.servers.postfix import Postfix

ANN, BOB = "ann@example.org", "bob@example.org"
ALIAS, SALES = "a.smith@example.org", "sales@example.org"
NEWS, PAT = "news@shop.example", "pat@client.example"


@pytest.fixture
def chain(trained_site, request):
    with ExitStack() as stack:
        site, enter = trained_site, stack.enter_context
        dovecot = enter(Dovecot())
        filters = enter(Authentication(["client.example"], {"strict.example": "reject"}))
        settings = {
            "engine": getattr(request, "param", "builtin"),
            "thresholds": {"reject": 5},
            "allow": {"authserv_id": AUTHSERV_ID},
            "retrain": {"imap": [dovecot.imap_source(ANN, BOB)], "spool": str(dovecot.spool)},
        }
        daemon = enter(Daemon(site, **settings))
        main_cf = (
            f"smtpd_milters = {', '.join([*filters.milters, daemon.listen])}\n"
            f"virtual_alias_maps = inline:{{ {ALIAS}={ANN}, {{ {SALES} = {ANN}, {BOB} }} }}\n"
        )
        postfix = enter(Postfix(daemon.listen, main_cf, dovecot.lmtp))
        clients = {user: enter(dovecot.imap(user)) for user in (ANN, BOB)}

        def send(message, to=ANN, user=ANN):
            """Where it lands for the user, and the rule in its header."""
            if postfix.send(message, to=to.split()).code != 250:
                return "rejected", ""
            folder, uids = arrival(clients[user], message)
            [head] = clients[user].fetch(uids, ["BODY.PEEK[HEADER]"]).values()
            rule = re.search(rb"rule=(\w+)", head[b"BODY[HEADER]"])
            return folder, rule[1].decode() if rule else ""

        def move(message, folder, user=ANN):
            clients[user].move(arrival(clients[user], message)[1], folder)
            site.run("retrain")

        yield SimpleNamespace(**locals())


def test_junking_and_rescuing(chain):
    send, move = chain.send, chain.move
    first, tagged, slip = (mail_from(NEWS) for _ in range(3))
    assert send(first, ALIAS) == ("INBOX", "")
    assert send(mail_from("other@shop.example"), SALES, BOB) == ("INBOX", "")
    move(first, "Junk")
    assert send(tagged) == send(mail_from(NEWS), ALIAS) == ("Junk", "junked")
    for to in (BOB, SALES, f"{ANN} {BOB}"):
        assert send(mail_from(NEWS), to, BOB) == ("INBOX", "")
    assert "rule=junked action=tag" in chain.daemon.whole_log()
    assert chain.daemon.metric("nbmilter_decisions_total", rule="junked") == 2

    move(tagged, "INBOX")
    assert send(slip) == ("INBOX", "unproven_correspondent")
    move(slip, "Junk")
    assert send(mail_from(NEWS))[0] == "INBOX"

    claim = mail_from(NEWS, above=f"Delivered-To: {ANN}\nX-Original-To: {ALIAS}\n")
    chain.clients[BOB].append("Junk", claim, ["\\Seen"])
    chain.site.run("retrain")
    assert send(mail_from(NEWS), BOB, BOB)[0] == "Junk"
    assert send(mail_from(NEWS), ALIAS) == ("INBOX", "unproven_correspondent")


@pytest.mark.parametrize("chain", ENGINES, indirect=True)
def test_writing(chain):
    send, postfix = chain.send, chain.postfix

    def signed(author, above=""):
        return chain.filters.sign(mail_from(author, "spam", above), "client.example")

    def write(to, headers="", login=ANN):
        letter = f"From: {ANN}\nMessage-ID: <to.{to}>\n{headers}\nHello".encode()
        assert postfix.send(letter, ANN, [to], login=login).code == 250

    assert send(signed(PAT))[0] == "rejected"
    write("robot@client.example", "Auto-Submitted: auto-replied\n")
    write("accomplice@client.example", login=BOB)
    for to in ("sam@strict.example", ANN, PAT):
        write(to)
    wait_until(lambda: PAT in chain.site.run("senders", "--user", ANN, exits=(0, 2)).stdout)

    assert send(signed(PAT)) == ("INBOX", "correspondent")
    assert send(signed(PAT), f"{BOB} {ANN}", BOB) == ("INBOX", "")
    assert send(signed("boss@client.example", f"In-Reply-To: <to.{PAT}>\n")) == ("INBOX", "reply")
    forged = f"Authentication-Results: {AUTHSERV_ID}; dkim=pass header.d=client.example\n"
    assert send(mail_from(PAT, "spam", forged)) == ("Junk", "unproven_correspondent")
    for borrower in (
        signed(PAT).replace(b"\nSubject: ", b"\nSubject: Changed "),
        mail_from("sam@strict.example", "spam"),
        mail_from(ANN, "spam"),
        signed("robot@client.example"),
        signed("accomplice@client.example"),
    ):
        assert send(borrower)[0] == "rejected"

    chain.clients[ANN].append("Sent", b"To: kim@client.example\n\nHello")
    chain.site.run("retrain")
    assert send(signed("kim@client.example")) == ("INBOX", "correspondent")
