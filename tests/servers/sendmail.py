"""A private Sendmail that runs the shipped snippet, with the interface of the private Postfix.

Sendmail has no XCLIENT, so its outside client is 127.0.0.2. The daemon scores that client's
mail when its `trusted_networks` is TRUSTED_NETWORKS.
"""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.servers.base import CONFIG, Child, require, require_root
from tests.servers.smtp import DOMAIN, Connection, MailServer

# Debian's Sendmail conflicts with Postfix, so .ci/install-packages unpacks it here.
UNPACKED = Path("/opt/nbmilter-sendmail")
PROGRAM = UNPACKED / "usr/libexec/sendmail/sendmail"
MACROS = UNPACKED / "usr/share/sendmail/cf"

OUTSIDE = "127.0.0.2"
TRUSTED_NETWORKS = ["127.0.0.1/32"]

SENDMAIL_MC = """\
define(`_CF_DIR_', `{macros}/')dnl
include(`{macros}/m4/cf.m4')dnl
OSTYPE(`linux')dnl
define(`confDOMAIN_NAME', `mx.{domain}')dnl
define(`QUEUE_DIR', `{folder}/queue')dnl
define(`STATUS_FILE', `')dnl
define(`ALIAS_FILE', `')dnl
define(`confPID_FILE', `{folder}/sendmail.pid')dnl
define(`confSERVICE_SWITCH_FILE', `{folder}/service.switch')dnl
define(`confHOSTS_FILE', `{folder}/hosts')dnl
define(`confDEF_USER_ID', `nobody:nogroup')dnl
define(`confDONT_BLAME_SENDMAIL', `GroupWritableDirPathSafe,TrustStickyBit')dnl
dnl Sendmail would otherwise repair broken MIME, and so change bodies itself.
define(`confMAX_MIME_HEADER_LENGTH', `0/0')dnl
define(`confDONT_PROBE_INTERFACES', `True')dnl
define(`confTO_IDENT', `0')dnl
define(`confSAFE_QUEUE', `False')dnl
define(`confQUEUE_LA', `1000')dnl
define(`confREFUSE_LA', `1000')dnl
define(`confMAX_HOP', `100')dnl
FEATURE(`no_default_msa')dnl
FEATURE(`nocanonify')dnl
FEATURE(`accept_unresolvable_domains')dnl
FEATURE(`promiscuous_relay')dnl
DAEMON_OPTIONS(`Name=MTA, Addr=127.0.0.1, Port={port}')dnl
{snippet}
MAILER(`local')dnl
MAILER_DEFINITIONS
Mmaildir, P=/bin/sh, F=DFMn8, S=EnvFromL/HdrFromL, R=EnvToL/HdrToL,
\tE=\\n, A=sh {folder}/deliver $u
LOCAL_RULE_0
R$+\t$#maildir $@ localhost $: everyone
"""

DELIVER = """\
file=$(mktemp {maildir}/tmp/XXXXXXXXXXXX) && cat > "$file" && exec mv "$file" {maildir}/new/
"""


class Sendmail(MailServer):
    """`milter` is inet:HOST:PORT or unix:PATH. `mc` is extra lines for sendmail.mc."""

    def __init__(self, milter, mc=""):
        if not PROGRAM.exists():
            pytest.skip(f"needs Sendmail in {UNPACKED}: run .ci/install-packages")
        require("m4", "m4")
        require_root("Sendmail")
        self.milter, self.mc = milter, mc

    def _start(self):
        (self.folder / "queue").mkdir(0o700)
        for name in ("tmp", "new"):
            (self.maildir / name).mkdir(parents=True)
            shutil.chown(self.maildir / name, "nobody")
        (self.folder / "deliver").write_text(DELIVER.format(maildir=self.maildir))
        (self.folder / "service.switch").write_text("hosts files\naliases files\n")
        (self.folder / "hosts").write_text(f"127.0.0.1 mx.{DOMAIN} localhost\n")
        built = subprocess.run(["m4"], input=self._mc(), capture_output=True, text=True, check=True)
        (self.folder / "sendmail.cf").write_text(built.stdout)
        # Sendmail looks up the host's name before it reads any setting, and sleeps for a minute
        # if the name has no dot. So it gets a name of its own that needs no look-up.
        renamed = ["unshare", "--uts", "sh", "-c", 'hostname 127.0.0.1 && exec "$@"', "sh"]
        command = [*renamed, PROGRAM, "-C", self.folder / "sendmail.cf", "-bD"]
        return Child(command, self.folder / "mail.log")

    def _mc(self):
        kind, _, place = self.milter.partition(":")
        host, _, port = place.rpartition(":")
        address = f"local:{place}" if kind == "unix" else f"inet:{port}@{host}"
        snippet = (CONFIG / "sendmail" / "nbmilter.mc").read_text()
        snippet = snippet.replace("inet:8895@127.0.0.1", address) + self.mc
        return SENDMAIL_MC.format(
            macros=MACROS, domain=DOMAIN, folder=self.folder, port=self.port, snippet=snippet
        )

    def connect(self, client=OUTSIDE):
        """Open a connection from `client`, which is a loopback address."""
        return Connection(self.port, source=client)

    def held(self):
        """The quarantined messages: each one's queue file, with its headers, and then its body."""
        return [
            path.read_bytes() + path.with_name("d" + path.name[1:]).read_bytes()
            for path in sorted(self.folder.glob("queue/hf*"))
        ]
