"""A clean Debian system with Postfix and Dovecot, booted by systemd-nspawn with no network."""

import contextlib
import signal
import subprocess

import psutil

from tests.servers.base import Child, require, require_root, scratch_folder

PACKAGES = "python3,postfix,dovecot-imapd,dovecot-lmtpd,dovecot-sieve,cron,iproute2,swaks"
OUTSIDE = "192.0.2.7"  # an address of its own loopback, which the daemon does not trust
USER, PASSWORD = "ann", "made-up"

_MAIL_SERVER = f"""
useradd --create-home {USER} && echo {USER}:{PASSWORD} | chpasswd
postconf -e 'myhostname = mx.example.org' 'mydestination = example.org' \\
    'mailbox_transport = lmtp:unix:private/dovecot-lmtp' 'smtpd_peername_lookup = no'
postfix check
if dovecot --version | grep -q '^2.3'; then
    printf 'mail_location = maildir:~/Maildir\\nauth_username_format = %%Ln\\n'
else
    printf 'mail_driver = maildir\\nmail_path = ~/Maildir\\nmail_inbox_path =\\n'
fi > /etc/dovecot/local.conf
cat >> /etc/dovecot/local.conf <<END
service lmtp {{
  unix_listener /var/spool/postfix/private/dovecot-lmtp {{
    user = postfix
  }}
}}
END
"""


class Debian:
    """A context manager. Without `systemd`, its services are started by their init scripts."""

    def __init__(self, release, systemd=True):
        self._programs = (
            require("mmdebstrap", "mmdebstrap"),
            require("systemd-nspawn", "systemd-container"),
        )
        require_root("a system of its own")
        self._release, self._systemd = release, systemd

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(scratch_folder("debian"))
            self.root, (bootstrap, nspawn) = folder / "root", self._programs
            packages = (
                f"--include={PACKAGES},{'systemd-sysv' if self._systemd else 'sysvinit-core'}"
            )
            subprocess.run(
                [bootstrap, "--quiet", "--variant=minbase", packages, self._release, self.root],
                check=True,
            )
            subprocess.run(["chroot", self.root, "sh", "-ec", _MAIL_SERVER], check=True)
            options = ["--register=no", "--keep-unit", "--private-network", "--console=passive"]
            first = ["--boot"] if self._systemd else ["--as-pid2", "sleep", "infinity"]
            self.child = Child([nspawn, "--directory", self.root, *options, *first], folder / "log")
            stack.callback(self.child.stop, signal.SIGTERM)
            self.child.wait_until(self._find_first_process)
            if self._systemd:
                self.child.wait_until(
                    lambda: (
                        self.run("systemctl is-active postfix dovecot", check=False).count(
                            "\nactive"
                        )
                        == 1
                    ),
                    timeout=90,
                )
            else:
                self.run("/etc/init.d/postfix start && /etc/init.d/dovecot start")
            self.run(f"ip address add {OUTSIDE} dev lo")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def run(self, script, stdin="", check=True):
        """What a shell in it prints, on either stream."""
        command = [
            "nsenter",
            "--all",
            "--root",
            "--wd",
            "--target",
            str(self._pid),
            "sh",
            "-c",
            script,
        ]
        with (self.root.parent / "output").open("w+") as output:  # a daemon would hold a pipe open
            done = subprocess.run(
                command,
                input=stdin,
                stdout=output,
                stderr=output,
                text=True,
                env={"PATH": "/usr/local/bin:/usr/sbin:/usr/bin"},
            )
            output.seek(0)
            said = output.read()
        assert not (check and done.returncode), said
        return said

    def _find_first_process(self):
        for process in psutil.Process(self.child.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if process.name() in ("systemd", "sleep"):
                    self._pid = process.pid
                    return True
        return False
