"""The shipped units, and systemd's side of notify, the watchdog and socket passing."""

import configparser
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from nbmilter.config.values import Address
from nbmilter.milter.client import Client
from tests import samples
from tests.command import Site
from tests.servers.base import (
    REPOSITORY,
    Child,
    free_port,
    is_listening,
    require,
    require_root,
    scratch_folder,
)
from tests.servers.daemon import ENGINES, Daemon
from tests.servers.postfix import Postfix

UNITS = REPOSITORY / "systemd"


def analyse(*arguments):
    if not Path("/run/systemd").exists():
        require_root("systemd-analyze on a machine that systemd did not boot")
    command = [require("systemd-analyze", "systemd"), *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_verify_prints_nothing(tmp_path):
    program = str(Path(sys.executable).with_name("nbmilter"))
    for unit in UNITS.iterdir():
        if unit.suffix in (".service", ".socket", ".timer", ".path"):
            text = unit.read_text().replace("/usr/local/bin/nbmilter", program)
            (tmp_path / unit.name).write_text(text)
    done = analyse("verify", *tmp_path.iterdir())
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_daemon_is_rated_at_1_5_or_better():
    rating = analyse("security", "--offline=true", UNITS / "nbmilter.service").stdout
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", rating)[1]) <= 1.5


@pytest.mark.parametrize("engine", ENGINES)
def test_it_reports_ready_alive_and_stopping(site, engine):
    with (
        scratch_folder("notify") as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
    ):
        manager.bind(str(folder / "notify"))
        manager.settimeout(15)  # half of WatchdogSec
        environment = {"NOTIFY_SOCKET": str(folder / "notify"), "WATCHDOG_USEC": "30000000"}
        with Daemon(site, {"env": environment}, engine=engine) as daemon:
            heard = iter(lambda: manager.recv(100), None)
            assert b"READY=1" in heard
            assert daemon.stamp(samples.ham(1)[0]).verdict == "untrained"
            assert [next(heard) for _ in range(3)] == [b"WATCHDOG=1"] * 3
            daemon.child.process.send_signal(signal.SIGTERM)
            assert b"STOPPING=1" in heard
            assert daemon.child.process.wait(30) == 0


@pytest.mark.parametrize("engine", ENGINES)
def test_systemd_starts_it_on_the_first_connection_and_every_socket_is_served(trained_site, engine):
    activate = require("systemd-socket-activate", "systemd")
    unused, address = (
        Daemon(trained_site, engine=engine, workers=1).listen,
        f"127.0.0.1:{free_port()}",
    )
    path = str(trained_site.folder / "s")
    command = [activate, "--listen", address, "--listen", path, *trained_site.command("serve")]
    with Child(command, trained_site.folder / "log") as child:
        child.wait_until(lambda: "Listening" in child.output())
        for each in (address, path):
            with Client(Address(each)) as client:
                assert client.ask(samples.spam(1, first=900)[0]).header("X-Spam-Flag") == "YES"
        with Postfix(f"inet:{address}") as postfix:
            assert b"X-Spam-Flag: YES" in postfix.deliver(samples.spam(1, first=900)[0])
        assert not is_listening(Address(unused).port)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_connection_made_during_a_restart_is_served(trained_site, engine):
    Daemon(trained_site, engine=engine)
    with socket.create_server(("127.0.0.1", 0)) as held:
        passing = f'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&{held.fileno()}'
        command = ["bash", "-c", passing, "bash", *trained_site.command("serve")]
        for _ in range(2):
            with (
                Child(command, trained_site.folder / "log", pass_fds=[held.fileno()]),
                Client(Address(f"127.0.0.1:{held.getsockname()[1]}")) as client,
            ):
                assert client.ask(samples.spam(1, first=900)[0]).header("X-Spam-Flag") == "YES"


def test_retrain_can_read_private_mailboxes_with_the_units_capabilities():
    require_root("running retrain as another user")
    parser = configparser.ConfigParser(strict=False, interpolation=None)
    parser.read(UNITS / "nbmilter-retrain.service")
    service = parser["Service"]
    assert service["ProtectHome"] == "read-only"
    granted = ",".join(f"+{name[4:].lower()}" for name in service["AmbientCapabilities"].split())
    with scratch_folder("retrain") as folder:
        site = Site(folder, retrain={"spool": "spool"})
        junk = folder / "alice/Maildir/.Junk/cur"
        junk.mkdir(parents=True)
        (junk / "1.test:2,").write_bytes(samples.spam(1)[0])
        (folder / "alice").chmod(0o700)
        site.state.mkdir()
        shutil.chown(site.state, "nobody")
        as_the_unit = [require("setpriv", "util-linux"), "--reuid=nobody", "--regid=nogroup"]
        as_the_unit += [
            "--clear-groups",
            "--no-new-privs",
            f"--inh-caps={granted}",
            f"--ambient-caps={granted}",
        ]
        retrain = site.command("retrain", "--maildir", folder / "*/Maildir")
        subprocess.run([*as_the_unit, *retrain], check=True)
        assert site.json("status")["spam"] == 1
