"""Real mail through real Postfix and Sendmail, on both engines, with the shipped snippets."""

import re
import shutil
from collections import Counter

import pytest

from nbmilter.mail import stamp
from nbmilter.mail.message import GTUBE
from tests import samples
from tests.servers import sendmail
from tests.servers.base import free_port, scratch_folder
from tests.servers.daemon import ENGINES, Daemon
from tests.servers.postfix import Postfix
from tests.servers.sendmail import Sendmail

TAUGHT = 4000
REJECT_AT = 15
FORGED = b"x-spam-flag: NO\nX-NBMilter: verdict=ham\nX-SPAM-FLAG: no\nX-Spam-Status: No\n"
ON_ALL_MAIL = ("x-nbmilter", "x-spam-status", "x-spam-score", "x-spam-level")
ON_SPAM = ("x-spam-flag", "x-spam")
HAM, SPAM = samples.ham(1, first=900)[0], samples.spam(1, first=900)[0]

both_servers = pytest.mark.parametrize("server", [Postfix, Sendmail])
both_engines = pytest.mark.parametrize("engine", ENGINES)


@pytest.fixture
def socket_path():
    with scratch_folder("socket") as folder:
        yield folder / "milter.sock"


def serving(site, **settings):
    return Daemon(site, trusted_networks=sendmail.TRUSTED_NETWORKS, **settings)


def values(message, name):
    head = message.partition(b"\n\n")[0].decode("latin-1")
    return re.findall(rf"(?im)^{name}[ \t]*:[ \t]*(.*(?:\n[ \t].*)*)", head)


def verdict_headers(message):
    return +Counter({name: len(values(message, name)) for name in ON_ALL_MAIL + ON_SPAM})


def body(message):
    return message.partition(b"\n\n")[2]


def numbered(number, path):
    """The message as it was on the wire, with a header that finds it again."""
    message = re.sub(rb"\AFrom .*\n", b"", path.read_bytes()).replace(b"\r\n", b"\n")
    return b"X-Test-Number: %d\n%s\n" % (number, message.removesuffix(b"\n"))


def relay(server, messages):
    """The reply to each message, and the delivered files by number."""
    with server.connect() as connection:
        replies = [connection.submit(message) for message in messages]
    files = server.delivered(sum(reply.code == 250 for reply in replies))
    return replies, {int(values(path.read_bytes(), "x-test-number")[0]): path for path in files}


@both_servers
@both_engines
def test_the_public_corpus(server, engine, site, corpus, trained_state, socket_path):
    shutil.copytree(trained_state, site.state)
    # Half each, in such a way that each server and each engine meets every message.
    half = (server is Sendmail) != (engine == "libmilter")
    labels, paths = zip(*corpus[TAUGHT + half :: 2], strict=True)
    messages = [numbered(number, path) for number, path in enumerate(paths)]
    assert len(messages) == 1023
    if (server, engine) == (Sendmail, "libmilter"):  # which over TCP wait 80 ms for each message
        site.configure(listen=f"unix:{socket_path}")
    with (
        serving(site, engine=engine, thresholds={"reject": REJECT_AT}) as daemon,
        server(daemon.listen) as mta,
    ):
        replies, files = relay(mta, messages)
        delivered = {number: path.read_bytes() for number, path in files.items()}
        checked = {line["source"]: line["score"] for line in site.check(mta.maildir)}
        given = [float(score) for score in re.findall(r" score=(\S+)", daemon.whole_log())]
        assert daemon.metric("nbmilter_errors_total") == 0

    assert len(given) == len(messages)
    for number, (reply, score) in enumerate(zip(replies, given, strict=True)):
        if number not in delivered:
            assert (reply.code, reply.text[:5]) == (550, "5.7.1"), paths[number]
            assert score >= REJECT_AT and labels[number] == "spam", paths[number]
            continue
        message = delivered[number]
        judged = stamp.read(values(message, stamp.HEADER)[0])
        expected = ON_ALL_MAIL + (ON_SPAM if judged.verdict == "spam" else ())
        assert judged.score == score <= REJECT_AT, paths[number]
        assert verdict_headers(message) == Counter(expected), paths[number]
        assert body(message) == body(messages[number]), paths[number]
        assert checked[str(files[number])] == pytest.approx(score, abs=0.1), paths[number]
    assert 0 < len(delivered) < len(messages)


@both_servers
@both_engines
def test_forged_verdicts_go_and_a_trusted_networks_stay(server, engine, trained_site):
    with serving(trained_site, engine=engine) as daemon, server(daemon.listen) as mta:
        outside = mta.deliver(FORGED + SPAM)
        trusted = mta.deliver(FORGED + SPAM, client="127.0.0.1")
    assert verdict_headers(outside) == Counter(ON_ALL_MAIL + ON_SPAM)
    assert values(outside, "x-spam-flag") == ["YES"]
    assert values(trusted, "x-spam-flag") == ["NO", "no"]
    assert values(trusted, "x-nbmilter") == ["verdict=ham"]


@both_servers
@both_engines
def test_rejection_spares_postmaster_and_can_be_a_quarantine(server, engine, trained_site):
    gtube = HAM.partition(b"MIME-Version")[0] + b"\n" + GTUBE.encode() + b"\n"
    settings = {"thresholds": {"reject": 15}, "rejection": {"text": "100% spam"}}
    with serving(trained_site, engine=engine, **settings) as daemon, server(daemon.listen) as mta:
        assert mta.send(gtube) == (550, "5.7.1 100% spam")
        assert values(mta.deliver(gtube, to=["Postmaster@example.org"]), "x-spam") == ["Yes"]
        daemon.reload(rejection={"action": "quarantine"})
        daemon.child.wait_until(lambda: daemon.ask(gtube).quarantine)
        assert mta.send(gtube).code == 250
        [held] = mta.held()
        assert GTUBE.encode() in held
        assert len(mta.delivered()) == 1


@both_servers
def test_mail_is_delivered_while_the_daemon_is_down(server):
    with server(f"inet:127.0.0.1:{free_port()}") as mta:
        assert body(mta.deliver(HAM)) == body(HAM)


@both_engines
def test_postfix_gives_outgoing_mail_no_verdict(engine, trained_site):
    local_too = "non_smtpd_milters = $smtpd_milters"
    with (
        Daemon(trained_site, engine=engine, trusted_networks=[]) as daemon,
        Postfix(daemon.listen, local_too) as postfix,
    ):
        assert verdict_headers(postfix.deliver(FORGED + SPAM, login="alice")) == Counter()
        postfix.run("sendmail", "-f", "cron@example.org", "alice@example.org", stdin=SPAM)
        assert verdict_headers(postfix.delivered(2)[1].read_bytes()) == Counter()
        assert re.findall(r"reason=(\w+)", daemon.whole_log()) == ["authenticated", "local"]


@both_engines
def test_postfix_reaches_a_unix_socket_from_its_chroot(engine, trained_site):
    with Postfix(None) as postfix:
        listen, socket = f"unix:{postfix.chroot_socket}", {"mode": "0660", "group": "postfix"}
        with Daemon(trained_site, engine=engine, listen=listen, socket=socket):
            assert values(postfix.deliver(SPAM), "x-spam-flag") == ["YES"]


@both_engines
def test_sendmail_reaches_a_unix_socket(engine, trained_site, socket_path):
    with (
        serving(trained_site, engine=engine, listen=f"unix:{socket_path}") as daemon,
        Sendmail(daemon.listen) as mta,
    ):
        assert values(mta.deliver(SPAM), "x-spam-flag") == ["YES"]
