"""A ledger that is damaged, lost, left half copied or mostly empty."""

import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from nbmilter.doctor import state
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


def execute(site, statement):
    with closing(sqlite3.connect(site.state / "ledger.sqlite")) as connection, connection:
        return connection.execute(statement).fetchall()


def zero_some_pages(site):
    with (site.state / "ledger.sqlite").open("r+b") as file:
        file.seek(4096)
        file.write(bytes(20 * 4096))


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE directory SET content = x'ffffffff'",
        "INSERT INTO senders VALUES ('ann', 1, x'', x'81a57369676e7301')",  # {"signs": 1}
        "INSERT INTO mailboxes VALUES (x'61', x'c1')",
    ],
    ids=["directory", "senders", "mailboxes"],
)
def test_a_row_that_cannot_be_decoded_is_not_backed_up_and_is_dropped(trained_site, statement):
    site, file = trained_site, trained_site.folder / "backup"
    execute(site, statement)
    assert "the ledger is damaged" in site.run("backup", file, exits=[2]).stderr
    if "directory" in statement:
        refused = site.run("learn", "--spam", site.save(samples.spam(1, first=900)), exits=[2])
        assert "the ledger is damaged" in refused.stderr
    assert "Dropped 1 damaged records" in site.run("rebuild", "--repair").stdout
    site.run("backup", file)


def test_a_bad_byte_in_a_caption_stops_nothing(trained_site):
    execute(trained_site, "UPDATE votes SET caption = CAST(x'ff61' AS TEXT)")
    assert "remain" not in trained_site.run("rebuild", "--repair").stdout


def test_a_repair_admits_to_altered_votes_that_it_cannot_find(trained_site):
    execute(trained_site, "UPDATE votes SET voter = 'other' WHERE rowid = 1")
    assert "Damage may remain" in trained_site.run("rebuild", "--repair").stdout


def test_a_malformed_file_is_named_and_can_be_restored_over(trained_site):
    site, file = trained_site, trained_site.folder / "backup"
    before = site.json("status")["model"]
    site.run("backup", file)
    zero_some_pages(site)
    for command in (["backup", file], ["rebuild", "--repair"]):
        refused = site.run(*command, exits=[2]).stderr
        assert "restore --replace" in refused and str(site.state / "ledger.sqlite") in refused
    site.run("restore", "--replace", file)
    assert site.json("status")["model"] == before


def test_doctor_notices_a_malformed_or_lost_ledger(trained_site):
    assert state.lessons(trained_site.settings)[0].status == "ok"
    zero_some_pages(trained_site)
    assert state.lessons(trained_site.settings)[0][:2] == ("ledger", "failed")
    (trained_site.state / "ledger.sqlite").unlink()
    assert state.lessons(trained_site.settings)[0][:2] == ("ledger", "failed")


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
