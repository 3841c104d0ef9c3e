"""`nbmilter setup --root`. clean_systems.py runs it on hosts that are up."""

import subprocess

import pytest

from nbmilter.config.load import load
from nbmilter.setup import files
from tests.command import NBMILTER
from tests.servers.base import require

MAIN_CF = "compatibility_level = 3.6\nmyhostname = mx.example.org\n"
UNIT, RULE = "etc/systemd/system/nbmilter.service", "etc/dovecot/conf.d/95-nbmilter-filing.conf"


class Root:
    def __init__(self, path):
        require("postconf", "postfix")
        require("doveconf", "dovecot-core")
        self.path = path

    def put(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def with_postfix(self, lines=""):
        self.put("etc/postfix/main.cf", MAIN_CF + lines)
        self.put("etc/postfix/master.cf", "smtp inet n - y - - smtpd\n")

    def with_dovecot(self, lines):
        self.put("etc/dovecot/dovecot.conf", f"{lines}\nssl = no\n!include_try conf.d/*.conf\n")

    def setup(self, *options):
        command = [*NBMILTER, "setup", "--root", self.path, *options]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def files(self):
        found = (path for path in self.path.rglob("*") if path.is_file())
        return {str(path.relative_to(self.path)): path.read_text() for path in found}

    def settings(self):
        return load(self.path / "etc/nbmilter/nbmilter.yaml")


@pytest.fixture
def root(tmp_path):
    return Root(tmp_path)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "milter_default_action = accept\nsmtpd_milters = inet:127.0.0.1:8895\n"),
        (
            "smtpd_milters = inet:localhost:8891\n",
            "smtpd_milters = inet:localhost:8891, { inet:127.0.0.1:8895, default_action=accept }\n",
        ),
    ],
)
def test_it_can_be_rehearsed_repeated_and_undone(root, before, after):
    root.with_postfix(before)
    root.with_dovecot("mail_location = maildir:~/Maildir")
    untouched = root.files()
    assert "write /etc/nbmilter/nbmilter.yaml" in root.setup("--dry-run")
    assert root.files() == untouched
    root.setup()
    installed = root.files()
    assert installed["etc/postfix/main.cf"] == MAIN_CF + after
    assert (root.settings().mode, RULE in installed) == ("filter", True)
    assert root.setup().startswith("There is nothing to do.\n")
    assert root.files() == installed
    root.setup("--remove")
    assert root.files() == untouched


def test_it_upgrades_its_own_files_and_never_an_edited_one(root):
    root.setup()
    current, older = root.files(), "# from an older release\n"
    receipt = current["etc/nbmilter/setup.json"]
    for name in (UNIT, RULE):
        receipt = receipt.replace(
            files._checksum(current[name].encode()), files._checksum(older.encode())
        )
    root.put("etc/nbmilter/setup.json", receipt)
    root.put(UNIT, older)
    root.put(RULE, "# mine\n")
    root.put("etc/nbmilter/nbmilter.yaml", "listen: inet:127.0.0.1:9000\n")
    assert f"/{RULE} has your edits" in root.setup()
    upgraded = root.files()
    assert (upgraded[UNIT], upgraded[RULE], upgraded[f"{RULE}.new"]) == (
        current[UNIT],
        "# mine\n",
        current[RULE],
    )
    assert "ListenStream=127.0.0.1:9000" in upgraded["etc/systemd/system/nbmilter.socket"]
    root.setup("--remove")
    assert {
        RULE,
        "etc/dovecot/nbmilter/file-spam.sieve",
        "etc/nbmilter/nbmilter.yaml",
    } <= root.files().keys()
    assert UNIT not in root.files()


@pytest.mark.parametrize(
    "line",
    ["smtpd_milters = inet:localhost:11332\n", "content_filter = amavis:[127.0.0.1]:10024\n"],
)
def test_beside_another_filter_it_only_observes(root, line):
    root.with_postfix(line + "recipient_delimiter = -\n")
    assert "only observes" in root.setup()
    assert (root.settings().mode, root.settings().recipient_delimiter) == ("observe", "-")
    assert RULE not in root.files()


@pytest.mark.parametrize(
    ("lines", "patterns"),
    [
        ("mail_location = maildir:~/Maildir", ["/home/*/Maildir"]),
        ("mail_location = maildir:/var/vmail/%Ld/%n:INDEX=/var/index", ["/var/vmail/*/*"]),
        (
            "mail_location = maildir:~/mail:CONTROL=/var/control/%u\n"
            "userdb {\n driver = static\n args = uid=vmail home=/srv/%d/%n\n}",
            ["/srv/*/*/mail:CONTROL=/var/control/%u"],
        ),
        ("mail_location = mdbox:~/mdbox", []),
        ("protocol imap {\n mail_location = maildir:/srv/%u\n}", ["/srv/*"]),
        (
            "mail_location = maildir:/srv/%1{username}/%n:CONTROL=/c/%1{username}/%{username}",
            ["/srv/*/*:CONTROL=/c/%1n/%n"],
        ),
        (
            "mail_location = mbox:~/mail\n"
            "namespace inbox {\n inbox = yes\n location = maildir:/srv/%d/%n\n}\n"
            "namespace old {\n prefix = Old.\n location = maildir:/old/%u\n}",
            ["/srv/*/*"],
        ),
        (
            "mail_location = maildir:/srv/%d/%n\nnamespace inbox {\n inbox = yes\n}\n"
            "protocol pop3 {\n mail_location = mbox:/var/mail/%u\n}",
            ["/srv/*/*"],
        ),
    ],
)
def test_it_learns_from_the_mailboxes_that_dovecot_names(root, lines, patterns):
    root.with_dovecot(lines)
    assert ("only over IMAP" in root.setup()) == (not patterns)
    assert list(map(str, root.settings().retrain.maildirs)) == patterns


def test_dovecots_own_sieve_settings_stay(root):
    root.with_dovecot(
        "plugin {\n sieve_before = /etc/own.sieve\n sieve_extensions = +editheader\n}"
    )
    for _ in range(2):
        root.setup()
        command = ["doveconf", "-n", "-c", root.path / "etc/dovecot/dovecot.conf"]
        given = subprocess.check_output(command, text=True)
        assert "sieve_before = /etc/own.sieve\n  sieve_before2 = /etc/dovecot/nbmilter/" in given
        assert "sieve_extensions = +editheader +special-use\n" in given


def test_on_sendmail_it_prints_the_line_to_add(root):
    root.put("etc/mail/sendmail.mc", "MAILER(`smtp')dnl\n")
    assert "INPUT_MAIL_FILTER(`nbmilter', `S=inet:8895@127.0.0.1" in root.setup()
    assert root.files()["etc/mail/sendmail.mc"] == "MAILER(`smtp')dnl\n"


def test_removal_finds_our_entry_however_it_is_spelt(root):
    root.with_postfix(
        "smtpd_milters = inet:localhost:8891 inet:localhost:8895\n"
        "non_smtpd_milters = inet:127.0.0.1:8895\n"
    )
    root.setup()
    root.put("etc/nbmilter/nbmilter.yaml", "a mistake")
    root.setup("--remove")
    assert root.files()["etc/postfix/main.cf"] == MAIN_CF + "smtpd_milters = inet:localhost:8891\n"


@pytest.mark.parametrize("before", ["", "dkim = inet:localhost:8891\nsmtpd_milters = ${dkim}\n"])
@pytest.mark.parametrize("added_by_hand", ["", ", inet:127.0.0.1:9000"])
def test_a_new_address_takes_the_place_of_the_old(root, before, added_by_hand):
    root.with_postfix(before)
    root.setup()
    main_cf = root.files()["etc/postfix/main.cf"]
    root.put("etc/postfix/main.cf", f"{main_cf.rstrip()}{added_by_hand}\n")
    root.put("etc/nbmilter/nbmilter.yaml", "listen: inet:127.0.0.1:9000\n")
    root.setup()
    moved = root.files()["etc/postfix/main.cf"]
    assert (moved.count(":8895"), moved.count(":9000")) == (0, 1)
    assert added_by_hand or moved == main_cf.replace(":8895", ":9000")
    root.setup("--remove")
    assert root.files()["etc/postfix/main.cf"] == MAIN_CF + before
