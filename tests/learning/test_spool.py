"""Dovecot's IMAPSieve hook, and `retrain` reading what it drops."""

import os
import pwd
import stat
from types import SimpleNamespace

import pytest

from tests import samples
from tests.learning.office import stamped
from tests.servers.base import require_root
from tests.servers.dovecot import Dovecot

MAIL = [samples.message("tricky", number) for number in range(6)]


@pytest.fixture
def dovecot(office):
    with Dovecot(spooling=True) as server:
        office.configure(maildirs=[], spool=str(server.spool))
        yield server


def test_moves_and_uploads_are_spooled_in_private_and_then_learned(office, dovecot):
    user = "ann@example.org"
    dovecot.deliver(user, *(stamped(message, "spam") for message in MAIL[:3]))
    with dovecot.imap(user) as client:
        for folder in ("Archive", "Papierkorb"):
            client.create_folder(folder)
        client.select_folder("Junk")
        for uid, folder in enumerate(("Archive", "Trash", "Papierkorb"), 1):
            client.move([uid], folder)
        client.append("Junk", stamped(MAIL[3], "ham"))
        client.append("INBOX", stamped(MAIL[4], "spam"), ["$NBMilterFiled"])
        client.append("INBOX", stamped(MAIL[5], "spam"), ["$NotJunk"])
        client.select_folder("INBOX")
        client.move(client.search(), "Archive")
    assert [stat.S_IMODE(path.stat().st_mode) for path in dovecot.spool.iterdir()] == [0o600] * 5
    assert office.site.run("retrain", "--spool-only").stdout == ""
    assert [office.label(m) for m in MAIL] == ["ham", None, None, "spam", "ham", None]
    assert list(dovecot.spool.iterdir()) == []

    office.configure(maildirs=[dovecot.maildirs])
    assert office.retrain().cast == []


def test_a_full_spool_takes_no_more_and_the_move_still_succeeds(dovecot):
    for number in range(5000):
        (dovecot.spool / str(number)).touch()
    with dovecot.imap("ann@example.org") as client:
        client.append("Junk", MAIL[0])
        assert client.select_folder("Junk")[b"EXISTS"] == 1
    assert len(list(dovecot.spool.iterdir())) == 5000


def test_the_last_move_counts(office):
    for event, folder in (("junk", "Junk"), ("rescue", "INBOX"), ("junk", "Junk")):
        office.report(event, stamped(MAIL[0], "ham"), folder)
    office.retrain(spool_only=True)
    assert [vote.label for vote in office.votes(voter="ann")] == ["spam"]
    for event, folder in (("rescue", "INBOX"), ("junk", "Junk")):
        office.report(event, stamped(MAIL[0], "ham"), folder)
    assert office.retrain(spool_only=True).cast == []


def test_bad_files_are_reported_and_cleared_away(office, tmp_path):
    office.report("nonsense", MAIL[0])
    office.report("junk", b"")
    office.report("junk", MAIL[1], user="(Administrator)")
    office.report("junk", MAIL[2], user="a\0b")
    (tmp_path / "elsewhere").write_bytes(b"junk\nann\nJunk\n" + MAIL[3])
    (office.spool / "1.link").symlink_to(tmp_path / "elsewhere")
    for name, age in ((".abandoned", 7200), (".being-written", 0)):
        (office.spool / name).touch()
        os.utime(office.spool / name, (office.now - age,) * 2)
    assert len(office.retrain(spool_only=True).problems) == 3
    assert office.lessons() == (250, 250)
    assert [path.name for path in office.spool.iterdir()] == [".being-written"]


def test_a_folder_or_a_huge_file_does_not_jam_the_spool(office):
    (office.spool / "0.folder" / "inside").mkdir(parents=True)
    os.truncate(office.report("junk", MAIL[0]), 1 << 40)
    office.report("junk", MAIL[1])
    problems = " ".join(office.retrain(spool_only=True).problems)
    assert "cannot remove" in problems and "larger than 64 MB" in problems
    assert [path.name for path in office.spool.iterdir()] == ["0.folder"]
    assert office.lessons() == (250, 251)


def test_one_login_cannot_vote_as_another_but_a_shared_account_can(office, monkeypatch):
    require_root("test of owners")
    shells = {4001: "/bin/bash", 4002: "/usr/sbin/nologin"}
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: SimpleNamespace(pw_shell=shells[uid]))
    cases = [(4001, "nobody"), (4002, "nobody"), (4001, "bob@example.org")]
    for message, (uid, user) in zip(MAIL, cases, strict=False):
        os.chown(office.report("junk", message, user=user), uid, uid)
    [problem] = office.retrain(spool_only=True).problems
    assert "names nobody, but uid 4001 wrote it" in problem
    assert [office.label(message) for message in MAIL[:3]] == [None, "spam", "spam"]


def test_a_login_is_matched_to_the_only_mailbox_that_it_can_mean(office):
    for user in ("bob@example.org", "cat@example.org", "cat@example.net"):
        office.folder(user, "")
    for login in ("ann@example.org", "bob", "cat", "bob@example.net"):
        office.report("junk", MAIL[0], user=login)
    voters = {each.vote.voter for each in office.retrain(spool_only=True).cast}
    assert voters == {"ann", "bob@example.org", "cat", "bob@example.net"}
