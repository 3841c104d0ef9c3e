"""`nbmilter doctor` on a sound chain of real servers, and with each link broken in turn."""

import json
import os
import shlex
import subprocess
import time

import pytest

from nbmilter.doctor import daemon as daemon_checks
from nbmilter.doctor import mailboxes, state
from nbmilter.doctor import postfix as postfix_checks
from nbmilter.milter.wire import PROBE
from nbmilter.store import last_run, model_file
from tests import samples
from tests.servers.base import free_port, require, require_root, scratch_folder, wait_until
from tests.servers.daemon import Daemon
from tests.servers.dovecot import Dovecot
from tests.servers.postfix import Postfix

HAM, SPAM = samples.ham(1, first=900)[0], samples.spam(1, first=900)[0]
FLAGGED = b"X-NBMilter: verdict=spam; score=9; probability=1; model=a\nX-Spam-Flag: YES\n" + SPAM
ALICE = "alice@example.org"


def troubles(findings):
    """The status of each check that found something, which must then come with a fix."""
    found = [finding for finding in findings if finding.status in ("warning", "failed")]
    assert all(finding.fix for finding in found)
    return {finding.check: finding.status for finding in found}


def snapshot(*folders):
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in files}


def test_a_sound_chain_passes_every_check_and_is_left_as_it_was(trained_site):
    site = trained_site
    with (
        Dovecot() as dovecot,
        Daemon(site) as daemon,
        Postfix(daemon.listen, lmtp=dovecot.lmtp) as postfix,
    ):
        site.configure(retrain={"maildirs": [dovecot.maildirs], "spool": "spool"})
        assert [postfix.send(message).code for message in (HAM, SPAM)] == [250, 250]
        wait_until(lambda: postfix.log().count("status=sent") == 2)
        site.run("retrain")
        model = site.json("status")["model"]
        wait_until(lambda: daemon.stamp(HAM, sender=PROBE).model == model)
        watched = (site.state, dovecot.maildir(ALICE) / ".Junk/cur", postfix.config)
        before = snapshot(*watched)
        done = site.run("doctor", "--json", "--postfix-config", postfix.config)
        assert snapshot(*watched) == before
    findings = [json.loads(line) for line in done.stdout.splitlines()]
    checks = "configuration,state,lessons,daemon,postfix,outage,traffic,"
    checks += "mailboxes,junk,filing,other filter,retrain"
    assert [(each["check"], each["status"]) for each in findings] == [
        (name, "ok") for name in checks.split(",")
    ]


def test_a_mistake_in_the_configuration_is_named(site):
    site.configure(treshold=5)
    lines = site.run("doctor", exits=(2,)).stdout.splitlines()
    assert lines[0].startswith("FAILED   configuration:") and "treshold" in lines[0]
    assert lines[1].split()[0] == "Fix:"


def test_a_missing_state_is_not_created(site):
    assert troubles([state.ownership(site.state)]) == {"state": "failed"}
    assert troubles([state.lessons(site.settings)[0]]) == {"lessons": "failed"}
    assert not site.state.exists()


@pytest.mark.parametrize("damage", ["chown nobody model.nbm", "chmod -R o+rX ."])
def test_the_printed_command_repairs_the_state(trained_site, damage):
    if damage.startswith("chown"):
        require_root("giving a file away")
    subprocess.run(damage.split(), cwd=trained_site.state, check=True)
    finding = state.ownership(trained_site.state)
    assert finding.status == "failed"
    subprocess.run(shlex.split(finding.fix), check=True)
    assert state.ownership(trained_site.state).status == "ok"


def test_too_few_lessons_to_reject(trained_site):
    trained_site.configure(thresholds={"reject": 15}, minimum_lessons={"reject": 300})
    assert troubles([state.lessons(trained_site.settings)[0]]) == {"lessons": "warning"}


def test_a_damaged_model(trained_site):
    os.truncate(model_file.path_in(trained_site.state), 10_000)
    assert "damaged" in state.lessons(trained_site.settings)[0].text
    with Daemon(trained_site):
        assert "verdict error" in daemon_checks.handshake(trained_site.settings, None).text


@pytest.mark.parametrize(
    ("hours_ago", "facts", "status"),
    [
        (None, {}, "failed"),
        (20, {}, "ok"),
        (50, {}, "failed"),
        (1, {"unreadable": 1}, "failed"),
        (1, {"held": 60}, "warning"),
    ],
)
def test_the_last_retrain(site, hours_ago, facts, status):
    site.configure(retrain={"maildirs": ["/home/*/Maildir"]})
    site.state.mkdir()
    if hours_ago:
        last_run.write(
            site.state, last_run.LastRun(last_retrain=time.time() - hours_ago * 3600, **facts)
        )
    assert state.last_retrain(site.settings).status == status


def test_a_daemon_that_is_down(site):
    Daemon(site)
    findings = [daemon_checks.handshake(site.settings, None), daemon_checks.traffic(site.settings)]
    assert troubles(findings) == {"daemon": "failed", "traffic": "warning"}


def test_a_daemon_on_another_state(site):
    with Daemon(site):
        assert "uses the model" in daemon_checks.handshake(site.settings, "0123456789ab").text


def test_a_daemon_that_trusts_everyone(site):
    with Daemon(site, trusted_networks=["0.0.0.0/0"]):
        assert "no verdict" in daemon_checks.handshake(site.settings, None).text


def test_all_mail_arrives_through_loopback(trained_site):
    with Daemon(trained_site) as daemon, Postfix(daemon.listen) as postfix:
        assert daemon_checks.handshake(trained_site.settings, None).status == "ok"
        for _ in range(daemon_checks.TELLING_MESSAGES):
            postfix.send(SPAM, client="127.0.0.1")
        assert troubles([daemon_checks.traffic(trained_site.settings)]) == {"traffic": "failed"}
        postfix.send(HAM)
        assert daemon_checks.traffic(trained_site.settings).status == "ok"


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (["smtpd_milters=inet:localhost:{port}"], {}),
        (["smtpd_milters=inet:127.0.0.1:1, inet:[127.0.0.1]:{port}"], {}),
        (["smtpd_milters="], {"postfix": "failed"}),
        (["smtpd_milters=inet:127.0.0.1:1"], {"postfix": "failed"}),
        (["smtpd_milters=inet:127.0.0.9:{port}"], {"postfix": "failed"}),
        (["smtpd_milters=inet:{port}@127.0.0.1"], {"postfix": "failed"}),
        (["-P", "127.0.0.1:{smtp}/inet/smtpd_milters="], {"postfix": "failed"}),
        (["-MX", "127.0.0.1:{smtp}/inet"], {"postfix": "failed"}),
        (["-X", "milter_default_action"], {"outage": "failed"}),
        (
            ["smtpd_milters={{ inet:127.0.0.1:{port}, default_action=reject }}"],
            {"outage": "failed"},
        ),
        (
            [
                "milter_default_action=tempfail",
                "smtpd_milters={{inet:127.0.0.1:{port},default_action = accept}}",
            ],
            {},
        ),
        (["smtpd_milters=inet:127.0.0.1:11332 inet:127.0.0.1:{port}"], {"other filter": "warning"}),
        (["content_filter=smtp-amavis:[127.0.0.1]:10024"], {"other filter": "warning"}),
    ],
)
def test_postfix_settings(site, edit, expected):
    port = free_port()
    site.configure(listen=f"inet:127.0.0.1:{port}")
    with Postfix(f"inet:127.0.0.1:{port}") as postfix:
        postfix.child.stop()  # only its files are needed, and some name ports that are not ours
        postfix.edit(*(word.format(port=port, smtp=postfix.port) for word in edit))
        assert troubles(postfix_checks.examine(site.settings, postfix.config)) == expected


@pytest.mark.parametrize(
    ("place", "entry", "group", "is_reached"),
    [
        ("{queue}/nbmilter/m", "unix:nbmilter/m", "postfix", True),
        ("{queue}/nbmilter/m", "unix:/nbmilter/m", "postfix", True),
        ("{queue}/nbmilter/m", "unix:nbmilter/m", None, False),
        ("{queue}/nbmilter/m", "unix:{queue}/nbmilter/m", "postfix", False),
        ("{outside}/m", "unix:{outside}/m", "postfix", False),
    ],
)
def test_doctor_agrees_with_a_chrooted_postfix_on_a_unix_socket(
    site, place, entry, group, is_reached
):
    with scratch_folder("socket") as outside, Postfix(None) as postfix:
        paths = {"queue": postfix.queue, "outside": outside}
        postfix.edit(f"smtpd_milters={entry.format(**paths)}")
        postfix.reload()
        with Daemon(site, listen=f"unix:{place.format(**paths)}", socket={"group": group}):
            assert (b"X-NBMilter" in postfix.deliver(HAM)) == is_reached
            found = troubles(postfix_checks.examine(site.settings, postfix.config))
    assert found == ({} if is_reached else {"socket": "failed"})


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, {"mailboxes": "failed"}),
        ({"cur/1": HAM}, {"junk": "warning"}),
        ({"cur/1": HAM, ".Courrier ind&AOk-sirable/cur/2": SPAM}, {}),
        ({".Junk/cur/1": b"CRYPTED\x03\x07" + bytes(99)}, {"mailboxes": "failed"}),
        ({"mailboxes/INBOX/dbox-Mails/index": b""}, {"mailboxes": "failed", "junk": "warning"}),
        ({".Junk/cur/1": FLAGGED}, {"filing": "warning"}),
        ({".Junk/cur/1": SPAM, "cur/2": FLAGGED}, {"filing": "failed"}),
        (
            {".Junk/cur/1": b"X-Spamd-Result: x\n" + FLAGGED},
            {"filing": "warning", "other filter": "warning"},
        ),
    ],
)
def test_mailboxes(site, files, expected):
    for name, content in files.items():
        path = site.folder / "mail/alice" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    site.configure(retrain={"maildirs": [f"{site.folder}/mail/*"]})
    assert troubles(mailboxes.examine(site.settings)) == expected


@pytest.mark.parametrize(("filing", "expected"), [(True, {}), (False, {"filing": "failed"})])
def test_filing_seen_over_imap(site, filing, expected):
    with Dovecot(filing=filing) as dovecot:
        dovecot.deliver(ALICE, FLAGGED)
        site.configure(retrain={"imap": [dovecot.imap_source(ALICE)]})
        assert troubles(mailboxes.examine(site.settings)) == expected


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("receive_override_options = no_address_mappings, no_milters", "failed"),
        ("smtpd_milter_maps = static:DISABLE", "failed"),
        ("smtpd_milter_maps = inline:{ {203.0.113.25 = DISABLE} }", "warning"),
    ],
)
def test_settings_that_keep_mail_from_the_milter(trained_site, line, status):
    with Daemon(trained_site) as daemon, Postfix(daemon.listen, line) as postfix:
        assert b"X-NBMilter" not in postfix.deliver(SPAM)
        assert troubles(postfix_checks.examine(trained_site.settings, postfix.config)) == {
            "postfix": status
        }


def test_a_proxy_filter_keeps_mail_from_the_milter(trained_site):
    with Daemon(trained_site) as daemon, Postfix(daemon.listen, "smtpd_milters =") as behind:
        proxy = f"smtpd_proxy_filter = 127.0.0.1:{behind.port}\nmyhostname = front.example.org"
        with Postfix(daemon.listen, proxy) as postfix:
            assert postfix.send(SPAM).code == 250
            assert b"X-NBMilter" not in behind.delivered()[0].read_bytes()
            found = troubles(postfix_checks.examine(trained_site.settings, postfix.config))
    assert found["postfix"] == "failed"


@pytest.mark.parametrize(
    ("service", "options", "status"),
    [
        ("192.0.2.1:25", "-o mine=", "failed"),
        ("192.0.2.1:25", "-o { other = $mine, inet:localhost:1 } -o smtpd_milters=$other", None),
        ("2525", "", None),
        ("2525", "-o smtpd_milters=", "warning"),
        ("192.0.2.1:26", "-o receive_override_options=no_milters", "warning"),
        ("2525", "-o mine= -o smtpd_relay_restrictions=permit_sasl_authenticated,reject", None),
        ("submission", "-o smtpd_milters=", None),
        ("192.0.2.1:465", "-o smtpd_milters=", None),
        ("127.0.0.1:10025", "-o smtpd_milters=", None),
        ("[::1]:10025", "-o smtpd_milters=", None),
    ],
)
def test_a_second_service(site, tmp_path, service, options, status):
    require("postconf", "postfix")
    site.configure(listen="inet:127.0.0.1:8895")
    (tmp_path / "main.cf").write_text(
        "mine = inet:127.0.0.1:8895\nsmtpd_milters = $mine\nmilter_default_action = accept\n"
    )
    (tmp_path / "master.cf").write_text(
        f"smtp inet n - n - - smtpd\n{service} inet n - n - - smtpd {options}\n"
    )
    for name in ("main.cf", "master.cf"):
        os.utime(tmp_path / name, (0, 0))  # postconf waits for a new file to settle
    assert troubles(postfix_checks.examine(site.settings, tmp_path)).get("postfix") == status
