"""A private Dovecot 2.3 that runs the shipped snippets and Sieve scripts.

with Dovecot() as dovecot, Postfix(milter, lmtp=dovecot.lmtp) as postfix:
    postfix.send(message, to=["alice@example.org"])
    with dovecot.imap("alice@example.org") as client:
        client.select_folder("INBOX")
        client.move(client.search(), "Junk")

Any user name signs in with PASSWORD. Only paths and the spool's group are changed in the snippets.
"""

import contextlib
import re
import shutil
import smtplib
import ssl
import subprocess

import pytest
from imapclient import IMAPClient

from tests.servers.base import (
    CONFIG,
    Child,
    free_port,
    is_listening,
    require,
    require_root,
    scratch_folder,
)

PASSWORD = "a made-up password"
MASTER, MASTER_PASSWORD = "trainer", "another made-up password"
SPOOL_GROUP = "mail"  # stands in for nbmilter-spool, since a test adds no group to the machine

DOVECOT_CONF = """\
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/dovecot.log
protocols = imap lmtp pop3
listen = 127.0.0.1
ssl_cert = <{folder}/certificate.pem
ssl_key = <{folder}/key.pem
auth_failure_delay = 0
mail_fsync = never
mail_location = {location}
passdb {{
  driver = passwd-file
  args = {folder}/masters
  master = yes
}}
passdb {{
  driver = passwd-file
  args = username_format=anyone {folder}/users
}}
userdb {{
  driver = static
  args = uid=nobody gid=nogroup home={folder}/mail/%d/%n allow_all_users=yes
}}
namespace inbox {{
  inbox = yes
  mailbox "{junk}" {{
    special_use = \\Junk
    auto = create
  }}
  mailbox Trash {{
    special_use = \\Trash
    auto = create
  }}
  mailbox Sent {{
    special_use = \\Sent
    auto = create
  }}
}}
service anvil {{
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = {imap_port}
  }}
  inet_listener imaps {{
    port = {imaps_port}
  }}
}}
service pop3-login {{
  inet_listener pop3 {{
    port = {pop3_port}
  }}
  inet_listener pop3s {{
    port = 0
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {lmtp_port}
  }}
}}
{extra}
!include {folder}/conf.d/*.conf
"""


class Dovecot:
    """A context manager. `filing` and `spooling` choose the snippets; `extra` is more settings."""

    def __init__(
        self, filing=True, spooling=False, location="maildir:~/Maildir", junk="Junk", extra=""
    ):
        require("dovecot", "dovecot-imapd dovecot-lmtpd dovecot-pop3d dovecot-sieve")
        require("sievec", "dovecot-sieve")
        require("openssl", "openssl")
        require_root("Dovecot")
        if not self._run("dovecot", "--version").startswith("2.3"):
            pytest.skip("needs Dovecot 2.3, as in Debian 12")
        self.snippets = {"95-nbmilter-filing.conf": filing, "96-nbmilter-spool.conf": spooling}
        self.location, self.junk, self.extra = location, junk, extra

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.folder = stack.enter_context(scratch_folder("dovecot"))
            ports = set()
            while len(ports) < 4:
                ports.add(free_port())
            self.imap_port, self.imaps_port, self.pop3_port, self.lmtp_port = ports
            self.lmtp = f"inet:127.0.0.1:{self.lmtp_port}"
            self.config = self.folder / "dovecot.conf"
            self.certificate = self.folder / "certificate.pem"
            self.spool = self.folder / "spool"
            self.maildirs = f"{self.folder}/mail/*/*/Maildir"
            self._configure()
            self._install_snippets()
            command = [require("dovecot", "dovecot-core"), "-F", "-c", self.config]
            self.child = stack.enter_context(Child(command, self.folder / "dovecot.log"))
            self.child.wait_until(lambda: is_listening(self.lmtp_port))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def _configure(self):
        for name in ("mail", "spool", "conf.d", "nbmilter"):
            (self.folder / name).mkdir()
        shutil.chown(self.folder / "mail", "nobody")
        shutil.chown(self.spool, group=SPOOL_GROUP)
        self.spool.chmod(0o3770)
        (self.folder / "users").write_text(f"anyone:{{PLAIN}}{PASSWORD}\n")
        (self.folder / "masters").write_text(f"{MASTER}:{{PLAIN}}{MASTER_PASSWORD}\n")
        (self.folder / "conf.d" / "empty.conf").touch()
        self.config.write_text(DOVECOT_CONF.format(**vars(self)))
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        self._run(
            "openssl",
            *request.split(),
            *("-addext", "subjectAltName=IP:127.0.0.1"),
            *("-keyout", self.folder / "key.pem", "-out", self.certificate),
        )

    def _install_snippets(self):
        scripts = self.folder / "nbmilter"
        for script in (CONFIG / "dovecot" / "sieve").iterdir():
            self._install(script, scripts)
        for name, script in zip(self.snippets, ("file-spam", "report-move"), strict=True):
            if self.snippets[name]:
                self._install(CONFIG / "dovecot" / "2.3" / name, self.folder / "conf.d")
                self._run("sievec", "-c", self.config, scripts / f"{script}.sieve")

    def _install(self, source, folder):
        text = source.read_text().replace("/etc/dovecot", str(self.folder))
        text = text.replace("/var/spool/nbmilter", str(self.spool))
        text = text.replace("groups = nbmilter-spool", f"groups = {SPOOL_GROUP}")
        (folder / source.name).write_text(text)
        shutil.copymode(source, folder / source.name)

    def _run(self, program, *arguments):
        command = [require(program, "dovecot-core"), *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def doveadm(self, *arguments):
        return self._run("doveadm", "-c", self.config, *arguments)

    def log(self):
        return self.child.output()

    def maildir(self, user):
        name, _, domain = user.partition("@")
        return self.folder / "mail" / domain / name / "Maildir"

    def imap(self, user):
        """A signed-in IMAP client, which is a context manager."""
        context = ssl.create_default_context(cafile=self.certificate)
        client = IMAPClient("127.0.0.1", self.imaps_port, ssl_context=context, timeout=60)
        client.login(user, PASSWORD)
        return client

    def deliver(self, user, *messages):
        """Deliver over LMTP, through the filing rule, as Postfix would."""
        with smtplib.LMTP("127.0.0.1", self.lmtp_port, "mx.example.org") as lmtp:
            for message in messages:
                lmtp.sendmail("sender@example.net", [user], re.sub(rb"\r?\n", b"\r\n", message))

    def imap_source(self, *users):
        """An entry for `retrain.imap` that reads these users as the master user."""
        password_file = self.folder / "master-password"
        password_file.write_text(f"{MASTER_PASSWORD}\n")
        return {
            "host": "127.0.0.1",
            "port": self.imaps_port,
            "ca_file": str(self.certificate),
            "master": MASTER,
            "password_file": str(password_file),
            "users": list(users),
        }
