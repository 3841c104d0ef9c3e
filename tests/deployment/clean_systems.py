"""The Debian package and `nbmilter setup` on clean systems. `make test-deb` runs this."""

import shutil
import subprocess

import pytest

from nbmilter import __version__
from tests import samples
from tests.servers.base import REPOSITORY, wait_until
from tests.servers.debian import OUTSIDE, PASSWORD, USER, Debian

MAILDIR = f"/home/{USER}/Maildir"
SHIPPED = "/usr/share/doc/nbmilter/config"
MOVE = f"""
import imaplib
with imaplib.IMAP4("127.0.0.1") as client:
    client.login({USER!r}, {PASSWORD!r})
    client.select("INBOX")
    [uid] = client.uid("SEARCH", "FROM", "leads")[1]
    assert client.uid("MOVE", uid.decode(), "Junk")[0] == "OK"
"""
THROUGH_A_RESTART = f"""
import smtplib, subprocess, sys
with smtplib.SMTP("127.0.0.1", source_address=({OUTSIDE!r}, 0)) as client:
    client.ehlo()
    subprocess.run(sys.argv[1:], check=True)
    client.sendmail("a@example.net", "{USER}@example.org", open("/root/spam").read())
"""


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """This release's, and the same under a later version."""
    [current] = (REPOSITORY / "dist").glob(f"nbmilter_{__version__}_*.deb")
    folder = tmp_path_factory.mktemp("packages")
    subprocess.run(["dpkg-deb", "--raw-extract", current, folder / "tree"], check=True)
    control = folder / "tree/DEBIAN/control"
    control.write_text(control.read_text().replace(f"Version: {__version__}", "Version: 99"))
    subprocess.run(
        ["dpkg-deb", "-Znone", "--build", folder / "tree", folder / "later.deb"], check=True
    )
    return current, folder / "later.deb"


def mailbox(host):
    paths = (
        path for part in ("new", "cur") for path in (host.root / MAILDIR[1:]).glob(f"**/{part}/*")
    )
    return {path.name.partition(":")[0]: path for path in paths}


def send(host, message):
    """The folder that it lands in, and the message."""
    before = mailbox(host)
    host.run(
        f"swaks -s 127.0.0.1 -li {OUTSIDE} -f a@example.net -t {USER}@example.org -d -",
        message.decode(),
    )
    return arrival(host, before)


def arrival(host, before):
    [name] = wait_until(lambda: mailbox(host).keys() - before.keys())
    path = mailbox(host)[name]
    # Dovecot 2.4 gives the inbox a folder of its own.
    return path.parts[-3].replace(".INBOX", "Maildir"), path.read_text()


def fill_mailbox(host):
    for folder, messages in ("", samples.ham(250)), (".Junk", samples.spam(250)):
        (cur := host.root / MAILDIR[1:] / folder / "cur").mkdir(parents=True)
        for number, message in enumerate(messages):
            (cur / f"{number}.old:2,S").write_bytes(message)
    host.run(
        f"chown -R {USER}: {MAILDIR} && find {MAILDIR} -type f -exec touch -d '9 days ago' {{}} +"
    )


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("release", "systemd"), [("bookworm", True), ("trixie", True), ("bookworm", False)]
)
def test_install_upgrade_remove_and_purge(packages, release, systemd):
    with Debian(release, systemd) as host:
        for package, name in zip(packages, ("current", "later"), strict=True):
            shutil.copy(package, host.root / f"root/{name}.deb")
        fill_mailbox(host)
        settings = "postconf -n; doveconf -n"
        before = host.run(settings)
        host.run("dpkg --install /root/current.deb")
        assert "nothing was changed" in host.run("nbmilter setup", "n\n", check=False)
        assert host.run(settings) == before

        said = host.run("nbmilter setup", "y\n")
        assert "FAILED" not in said, said
        assert send(host, samples.message("ham", 900))[0] == "Maildir"
        assert send(host, samples.message("spam", 900))[0] == ".Junk"

        version = "2.3" if release == "bookworm" else "2.4"
        host.run(
            f"cp {SHIPPED}/dovecot/{version}/96-* /etc/dovecot/conf.d/"
            " && doveadm reload && sievec /etc/dovecot/nbmilter/report-move.sieve"
        )
        assert send(host, samples.message("tricky.sales_pitch", 1))[0] == "Maildir"
        host.run("python3", MOVE)
        assert list((host.root / "var/spool/nbmilter").iterdir())
        host.run("systemctl enable --now nbmilter-spool.path" if systemd else "nbmilter retrain")
        wait_until(
            lambda: (
                "junked" in host.run(f"nbmilter senders --user {USER} | grep leads", check=False)
            ),
            timeout=60,
        )
        assert send(host, samples.message("tricky.sales_pitch", 2))[0] == ".Junk"
        host.run("systemctl start nbmilter-retrain" if systemd else "nbmilter retrain")
        wait_until(lambda: "FAILED" not in host.run("nbmilter doctor", check=False))
        host.run("rm /etc/dovecot/conf.d/96-nbmilter-spool.conf")

        (host.root / "root/spam").write_bytes(samples.message("spam", 901))
        delivered = mailbox(host)
        host.run("python3 - dpkg --install /root/later.deb", THROUGH_A_RESTART)
        assert arrival(host, delivered)[0] == ".Junk"
        assert "write" not in host.run("nbmilter setup --yes")

        host.run("dpkg --remove nbmilter")
        assert host.run(settings) == before
        assert "X-NBMilter" not in send(host, samples.message("spam", 902))[1]
        assert (host.root / "var/lib/nbmilter/ledger.sqlite").exists()
        host.run("dpkg --purge nbmilter")
        assert host.run("find /etc /usr /var -name '*nbmilter*'") == ""
