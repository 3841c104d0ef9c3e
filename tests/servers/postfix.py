"""A private Postfix that runs the shipped snippet, with smtpd in a chroot as Debian has it.

with Postfix("inet:127.0.0.1:8895") as postfix:
    assert postfix.send(message).code == 250
    [path] = postfix.delivered(1)
"""

import json
import os
import pwd
import shutil
import signal
import subprocess
from pathlib import Path

import psutil

from tests.servers.base import CONFIG, Child, require, require_root
from tests.servers.smtp import DOMAIN, Connection, MailServer

OUTSIDE = "203.0.113.25"
QUEUES = "incoming active deferred defer bounce hold corrupt flush trace saved private public"

MAIN_CF = """\
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file = {folder}/mail.log
maillog_file_prefixes = {folder}
myhostname = mx.{domain}
mydestination =
alias_maps =
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mynetworks = 127.0.0.0/8
smtpd_authorized_xclient_hosts = 127.0.0.0/8
smtpd_peername_lookup = no
smtpd_client_event_limit_exceptions = static:all
smtpd_error_sleep_time = 0
smtpd_hard_error_limit = 1000000
smtputf8_enable = no
in_flow_delay = 0
local_header_rewrite_clients =
default_transport = discard
virtual_mailbox_domains = static:all
virtual_mailbox_base = {folder}/mail
virtual_mailbox_maps = static:Maildir/
virtual_uid_maps = static:{nobody.pw_uid}
virtual_gid_maps = static:{nobody.pw_gid}
"""

MASTER_CF = """\
127.0.0.1:{port} inet n - {chroot} - - smtpd
pickup   unix n - n 60  1 pickup
cleanup  unix n - {chroot} - 0 cleanup
qmgr     unix n - n 300 1 qmgr
rewrite  unix - - n -   - trivial-rewrite
bounce   unix - - n -   0 bounce
defer    unix - - n -   0 bounce
trace    unix - - n -   0 bounce
showq    unix n - n -   - showq
error    unix - - n -   - error
retry    unix - - n -   - error
discard  unix - - n -   - discard
virtual  unix - n n -   - virtual
lmtp     unix - - n -   - lmtp
anvil    unix - - n -   1 anvil
scache   unix - - n -   1 scache
proxymap unix - - n -   - proxymap
postlog  unix-dgram n - n - 1 postlogd
"""


class Postfix(MailServer):
    """`milter` is inet:HOST:PORT, unix:PATH, or None for the socket inside the chroot, which is
    then `chroot_socket`. `main_cf` is extra lines, which win. All mail goes to `maildir`, or to
    `lmtp` (inet:HOST:PORT or unix:PATH). Nothing is ever sent to another host.
    """

    def __init__(self, milter, main_cf="", lmtp=None):
        require("postfix", "postfix")
        require_root("Postfix")
        self.milter, self.main_cf, self.lmtp = milter, main_cf, lmtp

    def _start(self):
        self.config = self.folder / "etc"
        self.queue = self.folder / "queue"
        self.chroot_socket = self.queue / "nbmilter" / "milter.sock"
        self._make_folders()
        self._configure()
        daemons = Path(self.run("postconf", "-h", "daemon_directory").strip())
        return Child([daemons / "master", "-c", self.config], self.folder / "mail.log")

    def _make_folders(self):
        for folder in (self.config, self.queue / "pid", self.chroot_socket.parent):
            folder.mkdir(parents=True)
        for name in (*QUEUES.split(), "maildrop", "../data"):
            (self.queue / name).mkdir(0o700)
            shutil.chown(self.queue / name, "postfix")
        for name, mode in (("public", 0o710), ("maildrop", 0o1730)):
            shutil.chown(self.queue / name, group="postdrop")
            (self.queue / name).chmod(mode)
        self.maildir.parent.mkdir()
        shutil.chown(self.maildir.parent, "nobody")

    def _configure(self):
        if self.milter is None:
            snippet = (CONFIG / "postfix" / "main-unix-socket.cf").read_text()
        else:
            snippet = (CONFIG / "postfix" / "main.cf").read_text()
            snippet = snippet.replace("inet:127.0.0.1:8895", self.milter)
        base = MAIN_CF.format(folder=self.folder, domain=DOMAIN, nobody=pwd.getpwnam("nobody"))
        transport = f"virtual_transport = lmtp:{self.lmtp}" if self.lmtp else ""
        chroot = "n" if str(self.milter).startswith("unix:/") else "y"
        main_cf = "\n".join([base, transport, snippet, self.main_cf, ""])
        (self.config / "main.cf").write_text(main_cf)
        (self.config / "master.cf").write_text(MASTER_CF.format(port=self.port, chroot=chroot))
        self._backdate()

    def _backdate(self):
        """Postfix waits for a file that was changed in the last second to settle."""
        for name in ("main.cf", "master.cf"):
            os.utime(self.config / name, (0, 0))

    def edit(self, *postconf_arguments):
        self.run("postconf", *postconf_arguments)
        self._backdate()

    def reload(self):
        """Return once no smtpd with the old settings is left."""
        old = psutil.Process(self.child.process.pid).children()
        self.child.process.send_signal(signal.SIGHUP)
        self.child.wait_until(lambda: not any(process.is_running() for process in old))

    def run(self, program, *arguments, stdin=None):
        """Run one of Postfix's commands on this instance and return what it prints."""
        command = [require(program, "postfix"), *arguments]
        environment = {"MAIL_CONFIG": str(self.config)}
        done = subprocess.run(
            command, env=environment, input=stdin, capture_output=True, check=True
        )
        return done.stdout.decode(errors="replace")

    def connect(self, client=OUTSIDE, login=None):
        """Open a connection that Postfix takes to be from `client`, signed in as `login`."""
        connection = Connection(self.port)
        attributes = f"ADDR={client} NAME=mail.example.net" + (f" LOGIN={login}" if login else "")
        reply = connection.docmd("XCLIENT", attributes)
        assert reply[0] == 220, reply
        connection.ehlo()
        return connection

    def held(self):
        """The messages in the hold queue, where a quarantine puts them."""
        entries = map(json.loads, self.run("postqueue", "-j").splitlines())
        return [
            self.run("postcat", "-bhq", entry["queue_id"]).encode()
            for entry in entries
            if entry["queue_name"] == "hold"
        ]
