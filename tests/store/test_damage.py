"""A ledger that is damaged, lost, left half copied or mostly empty."""

import signal
import sqlite3
import subprocess

import pytest

from tests import samples
from tests.command import Site
from tests.servers.base import wait_until


@pytest.mark.parametrize("place", ["features", "a label", "a sender"])
def test_overwritten_bytes_are_noticed_and_can_be_repaired(trained_site, place):
    site, ledger = trained_site, trained_site.state / "ledger.sqlite"
    model, content = site.json("status")["model"], bytearray(ledger.read_bytes())
    with sqlite3.connect(ledger) as connection:
        packed, sender = connection.execute(
            "SELECT packed, sender FROM features JOIN votes USING (key)"
        ).fetchone()
    connection.close()
    content = content.replace(
        *{
            "features": (packed[100:140], bytes(40)),
            "a label": (b"hamlearn", b"hzmlearn", 100),  # the first few may lie in free space
            "a sender": (sender, bytes(8)),
        }[place]
    )
    ledger.write_bytes(content)
    for command in (["rebuild"], ["backup", site.folder / "backup"]):
        assert "the ledger is damaged" in site.run(*command, exits=[2]).stderr
    assert (site.json("status")["model"], (site.folder / "backup").exists()) == (model, False)
    site.run("rebuild", "--repair")
    site.run("backup", site.folder / "backup")
    assert site.json("status")["trained"]


def test_a_small_lesson_does_not_replace_the_model_of_a_lost_ledger(trained_site):
    (trained_site.state / "ledger.sqlite").unlink()
    given = (
        "--ham",
        trained_site.save(samples.ham(50)),
        "--spam",
        trained_site.save(samples.spam(50)),
    )
    assert "knows more" in trained_site.run("learn", *given, exits=[2]).stderr


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_backup_leaves_no_folder_for_long(trained_site, how):
    site = trained_site
    with sqlite3.connect(site.state / "ledger.sqlite") as writer:
        writer.execute("BEGIN EXCLUSIVE")
        backup = subprocess.Popen(site.command("backup", site.folder / "backup"))
        wait_until(lambda: list(site.folder.glob(".nbmilter-*/lock")))
        backup.send_signal(how)
    backup.wait()
    if how == signal.SIGKILL:
        site.run("backup", site.folder / "backup")
    assert not list(site.folder.glob(".nbmilter-*"))


def test_the_file_shrinks(trained_site, tmp_path_factory):
    small = Site(tmp_path_factory.mktemp("small"))
    small.learn(ham=samples.ham(5))
    small.run("backup", small.folder / "backup")
    before = (trained_site.state / "ledger.sqlite").stat().st_size
    trained_site.run("restore", "--replace", small.folder / "backup")
    assert (trained_site.state / "ledger.sqlite").stat().st_size < before / 5
