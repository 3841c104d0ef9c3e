"""What the daemon answers, on both engines."""

import json
import re
from pathlib import Path

import pytest

from nbmilter.mail.message import GTUBE
from tests import hostile, samples
from tests.servers.daemon import ENGINES, Daemon

pytestmark = pytest.mark.parametrize("engine", ENGINES)

[HAM], [SPAM] = samples.ham(1, first=5000), samples.spam(1, first=5000)
TEST_SPAM = hostile.HEAD + b"\n" + GTUBE.encode()
FORGED = b"X-SPAM-FLAG: NO\nx-nbmilter: verdict=ham\nX-Spam-Flag : NO\nX-Spam-Report: theirs\n"
STAMP, ALL_FORGED = ("X-NBMilter", 1), [("X-Spam-Flag", 2), ("X-Spam-Flag", 1), ("X-NBMilter", 1)]
ON_HAM = ["X-NBMilter", "X-Spam-Status", "X-Spam-Score", "X-Spam-Level"]


def names(answer):
    return [name for name, _ in answer.added]


def test_headers(trained_site, engine):
    with Daemon(trained_site, engine=engine) as daemon, daemon.client() as client:
        client.begin(FORGED + SPAM)
        client.abort()
        ham, spam = client.ask(HAM, queue_id="Q1"), client.ask(FORGED + SPAM, queue_id="Q\n2")
        daemon.reload(headers={"flag": False, "level": False}, log={"format": "json"})
        daemon.child.wait_until(lambda: len(client.ask(HAM).added) == 3)
        quiet = client.ask(FORGED + SPAM, queue_id="Q3")
    assert (names(ham), ham.removed, ham.refusal) == (ON_HAM, [], "")
    assert ham.header("X-Spam-Status").startswith("No, score=-")
    assert (spam.removed, spam.refusal) == (ALL_FORGED, "")
    score = spam.header("X-Spam-Score")
    assert dict(spam.added[1:]) == {
        "X-Spam-Status": f"Yes, score={score} required=5.0",
        "X-Spam-Score": score,
        "X-Spam-Level": "*" * int(float(score)),
        "X-Spam-Flag": "YES",
        "X-Spam": "Yes",
    }
    assert (names(quiet), quiet.removed) == ([*ON_HAM[:3], "X-Spam"], [STAMP])
    log = daemon.log()
    assert "queue_id=Q1 verdict=ham score=-" in log
    assert 'queue_id="Q\\n2" verdict=spam' in log
    assert "Subject" not in log
    [line] = [json.loads(line) for line in log.splitlines() if "Q3" in line]
    assert (line["verdict"], line["action"]) == ("spam", "tag")


def test_untrained_it_touches_only_its_own_header_but_tags_gtube(site, engine):
    with Daemon(site, engine=engine, thresholds={"reject": 5}) as daemon:
        spam, test = daemon.ask(FORGED + SPAM), daemon.ask(TEST_SPAM)
    assert (names(spam), spam.removed) == (["X-NBMilter"], [STAMP])
    assert spam.header("X-NBMilter").startswith("verdict=untrained;")
    assert (test.header("X-Spam-Flag"), test.refusal) == ("YES", "")


def test_observing_touches_only_its_own_header(trained_site, engine):
    with Daemon(trained_site, engine=engine, mode="observe", thresholds={"reject": 5}) as daemon:
        for answer in (daemon.ask(FORGED + SPAM), daemon.ask(FORGED + TEST_SPAM)):
            assert (names(answer), answer.removed, answer.refusal) == (["X-NBMilter"], [STAMP], "")
            assert answer.header("X-NBMilter").startswith("verdict=spam;")


@pytest.mark.parametrize(
    ("settings", "refusal", "quarantine", "action"),
    [
        ({"rejection": {"text": "100% spam"}}, "550 5.7.1 100% spam", "", "reject"),
        ({"rejection": {"action": "quarantine", "text": "held"}}, "", "held", "quarantine"),
        ({"rejection": {"action": "rehearse"}}, "", "", "would_reject"),
        ({"minimum_lessons": {"reject": 1000}}, "", "", "tag"),
        ({"recipients": {"server.invalid": {"reject": None}}}, "", "", "tag"),
    ],
)
def test_rejection(trained_site, engine, settings, refusal, quarantine, action):
    with Daemon(trained_site, engine=engine, thresholds={"reject": 5}, **settings) as daemon:
        spam = daemon.ask(SPAM)
        assert (spam.refusal, spam.quarantine, spam.header("X-Spam")) == (
            refusal,
            quarantine,
            "" if quarantine else "Yes",
        )
        assert daemon.metric("nbmilter_messages_total", action=action) == 1
        assert not daemon.ask(HAM).refusal
        assert not daemon.ask(SPAM, recipients=("abuse@example.org",)).refusal


def test_the_lists_overrule_the_model(trained_site, engine):
    lists = {"allow": {"networks": ["2001:db8::/32"]}, "block": {"senders": ["pest.example"]}}
    with Daemon(trained_site, engine=engine, **lists) as daemon:
        assert daemon.ask(HAM, sender="a@pest.example").header("X-Spam-Flag") == "YES"
        with daemon.client(client="2001:db8::7") as client:
            assert client.ask(SPAM).header("X-Spam-Status").startswith("No, score=-1000")


def test_outgoing_mail_gets_no_verdict(trained_site, engine):
    settings = {"thresholds": {"reject": 5}, "trusted_networks": ["198.51.100.0/24"]}
    with Daemon(trained_site, engine=engine, **settings) as daemon:
        for peer, login, reason, removed in (
            ({"client": "198.51.100.9"}, "", "trusted_network", []),
            ({"client": "::ffff:198.51.100.9"}, "", "trusted_network", []),
            ({"client": "127.0.0.1", "port": 0}, "", "local", []),
            ({"client": "198.51.100.9"}, "alice", "authenticated", ALL_FORGED),
        ):
            with daemon.client(**peer) as client:
                answer = client.ask(FORGED + SPAM, login=login)
            assert (answer.added, answer.removed, answer.refusal) == ([], removed, "")
            assert f"verdict=skipped reason={reason} " in daemon.whole_log().splitlines()[-1]
        with daemon.client() as client:
            assert not client.ask(SPAM, login="alice").refusal
            assert client.ask(SPAM).refusal


def test_no_limit_saves_a_forged_header_or_the_spam_behind_it(trained_site, engine):
    padding = b"X-Pad: padding\n" * 50_000
    with Daemon(trained_site, engine=engine) as daemon:
        answer = daemon.ask(padding + FORGED + padding + SPAM)
    assert answer.removed == ALL_FORGED
    assert answer.header("X-NBMilter").startswith("verdict=spam;")
    assert "; limit=headers,size;" in answer.header("X-NBMilter")


def test_hostile_mail_gets_a_verdict_in_little_memory(trained_site, engine):
    with Daemon(trained_site, engine=engine, workers=1) as daemon:
        [worker] = daemon.workers()
        for name, shape in hostile.SHAPES.items():
            assert daemon.stamp(shape(b"hello")).verdict in ("ham", "spam"), name
        for bare in (hostile.HEAD, b""):
            assert daemon.stamp(bare).verdict in ("ham", "spam")
        peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{worker.pid}/status").read_text())
    assert int(peak[1]) < 200_000
