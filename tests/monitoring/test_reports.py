"""A gateway that learns from forwards, answers and traps, and the report on it all."""

import json
import re

import pytest

from nbmilter.monitoring.report import _advice
from tests.command import Site
from tests.filter.deciding import mail_from
from tests.learning.office import Office
from tests.mail.test_exports import forward
from tests.monitoring.helpdesk import ANN, BOB, PAT, Helpdesk

SPAM_DESK, HAM_DESK = "spam@example.org", "ham@example.org"
GATEWAY = {"reports": {"spam": [SPAM_DESK], "ham": [HAM_DESK]}, "traps": ["trap@example.org"]}


def message_id(message):
    return re.search(rb"Message-ID: (\S+)", message)[1]


def votes(site):
    rows = map(json.loads, site.run("lessons", "--each", "--json").stdout.splitlines())
    return [(x["user"], x["from"], x["label"], x["reason"]) for x in rows if x["reason"] != "learn"]


@pytest.mark.parametrize(
    "report",
    [
        forward,
        lambda message: forward(message).replace(b"/mixed", b"/report"),
        lambda message: forward(message + b"filler\n" * 20_000).replace(
            b"message/rfc822", b"application/octet-stream; name=a.eml"
        ),
        lambda message: b"Resent-From: ann@example.org\n" + message,
        lambda message: b"Subject: FW: x\nReferences: <a@b> %s\n\nSee below" % message_id(message),
        lambda message: b"Subject: junk\n\nBegin forwarded message:\n" + message,
    ],
    ids=["attached", "abuse report", "large file", "redirected", "inline", "pasted"],
)
def test_a_forward_is_its_senders_vote_on_their_own_mail(trained_site, report):
    with Helpdesk(trained_site, workers=1, **GATEWAY) as desk:
        mine, bobs, *others = (
            desk.receive(f"{n}@pest.example", to=to)[1] for n, to in enumerate([ANN, BOB, ANN, ANN])
        )
        desk.send(report(mine), login=ANN, recipients=[SPAM_DESK])
        desk.send(report(bobs), login=ANN, sender=BOB, recipients=[SPAM_DESK])
        desk.send(report(others[0]), sender=ANN, recipients=[SPAM_DESK])  # from outside
        desk.send(report(others[1]), login=ANN, recipients=[SPAM_DESK, HAM_DESK])
        desk.flushed()
        summary = trained_site.json("retrain")
        assert desk.stamp(mail_from("0@pest.example"), recipients=[ANN]).override == "junked"
    assert votes(trained_site) == [(ANN, "0@pest.example", "spam", "reported")]
    assert summary["skipped"] == 1
    assert trained_site.json("retrain")["votes"] == {"ham": 0, "spam": 0}


def test_rescues_answers_and_traps_from_a_trusted_network(trained_site):
    with Helpdesk(trained_site, workers=1, **GATEWAY) as desk:
        flagged, question = desk.receive(kind="spam")[1], desk.receive("sam@client.example")[1]
        desk.receive("a@pest.example", to="trap@example.org")
        answer = b"From: %s\nIn-Reply-To: %s\n\nYes" % (ANN.encode(), message_id(question))
        with desk.client(client="127.0.0.1") as exchange:
            exchange.ask(forward(flagged), sender=ANN, recipients=[HAM_DESK])
            exchange.ask(answer, sender=ANN, recipients=["sam@client.example"])
            asking = answer.replace(
                message_id(question), message_id(desk.receive("b@pest.example")[1])
            )
            exchange.ask(asking, sender=ANN, recipients=["helpdesk@provider.example"])
    assert trained_site.run("retrain").stdout == ""
    assert sorted(votes(trained_site)) == [
        ("(traps)", "a@pest.example", "spam", "trapped"),
        (ANN, PAT, "ham", "rescued"),
        (ANN, "sam@client.example", "ham", "answered"),
    ]
    assert HAM_DESK not in trained_site.run("senders", "--user", ANN).stdout


def test_a_report_through_one_host_finds_its_original_on_another(postgresql, tmp_path_factory):
    url = postgresql.new_database()
    mx, submission = (Site(tmp_path_factory.mktemp("host"), database=url, **GATEWAY) for _ in "12")
    with Helpdesk(mx) as first, Helpdesk(submission) as second:
        second.send(forward(first.receive()[1]), login=ANN, recipients=[SPAM_DESK])
    for host in (submission, mx):
        host.run("retrain")
    assert votes(mx) == [(ANN, PAT, "spam", "junked")]


def test_the_report_of_a_trial_beside_another_filter(trained_site):
    site, office = trained_site, Office(trained_site)
    hostile = "Subject: </td><script>alert(1)</script>\x1b[2J\u202e\n"
    theirs = "X-Spam-Flag: YES\n"
    with Helpdesk(site, mode="observe", history={"subjects": True}) as desk:
        for author, kind, above, folder, flags in [
            (PAT, "ham", "", "", "S"),
            (PAT, "spam", hostile, "", "S"),  # we flagged it, and it was kept
            (PAT, "spam", "", "", "RS"),
            ("a@pest.example", "spam", "", ".Junk", "S"),
            ("b@pest.example", "ham", theirs, ".Junk", "S"),
            ("c@pest.example", "spam", theirs, ".Junk", ""),
        ]:
            office.put(desk.receive(author, kind, above=above)[1], folder, flags, days_old=3)
    site.run("retrain")
    found = site.json("report")
    assert list(found["days"].values()) == [{"ham": 2, "spam": 4}]
    assert (found["good_mail_flagged"], found["spam_missed"]) == (
        {"count": 2, "of": 3},
        {"count": 1, "of": 3},
    )
    assert found["thresholds"][0] == {"score": 8, "caught": 2, "bounced": 2}
    beside = found["other_filter"]
    assert beside["agreement"] == {"both_spam": 1, "only_ours": 3, "only_theirs": 1, "both_ham": 1}
    assert (beside["sided_with_us"], beside["sided_with_them"], len(beside["disagreements"])) == (
        1,
        3,
        4,
    )
    text = site.run("report").stdout
    assert "still too thin" in text.splitlines()[-2]
    site.run("report", "--html", site.folder / "page.html")
    page = (site.folder / "page.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page
    assert not re.search("[\x1b\u202e]", page + text + site.run("history").stdout)
    assert "no messages" in site.run("report", "--since", "2999-01-01").stdout


@pytest.mark.parametrize(
    ("figures", "advice"),
    [
        ((30, 5, 1, 2), "switch"),
        ((30, 5, 3, 2), "too thin"),
        ((12, 0, 0, 0), "too thin"),
        ((18, 14, 0, 0), "too thin"),
        ((500, 9, 9, 0), "stay"),
        ((5, 30, 0, 0), "stay"),
    ],
)
def test_the_advice(figures, advice):
    assert _advice(*figures) == advice


def test_reporting_a_forgery_spares_the_real_sender(trained_site):
    results = "Authentication-Results: mx; dmarc={} header.from=client.example\n"
    with Helpdesk(trained_site, allow={"authserv_id": "mx"}, **GATEWAY) as desk:
        desk.send(
            forward(desk.receive(above=results.format("fail"))[1]),
            login=ANN,
            recipients=[SPAM_DESK],
        )
    trained_site.run("retrain")
    assert "junked if forged" in trained_site.run("senders", "--user", ANN).stdout
