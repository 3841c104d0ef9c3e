import bz2
import gzip
import os
import subprocess

import pytest

from nbmilter.config.retrain import Retrain
from nbmilter.mailboxes import sources
from tests import samples
from tests.learning.office import FILED, stamped
from tests.servers.base import require_root
from tests.servers.dovecot import Dovecot

MAIL = [samples.message("tricky", number) for number in range(10)]


def found(*patterns):
    mailboxes, problems = sources.mailboxes(Retrain(maildirs=patterns))
    assert not problems
    return mailboxes


@pytest.mark.parametrize(
    ("pattern", "path", "user"),
    [
        ("home/Ann/Maildir", "home/Ann/Maildir", "ann"),
        ("home/*/Maildir", "home/Ann/Maildir", "ann"),
        ("home/*/[Mm]aildir", "home/ann/Maildir", "ann"),
        ("home*/ann/Maildir", "home2/ann/Maildir", "ann"),
        ("vmail/*/*", "vmail/example.org/ann", "ann@example.org"),
        ("vmail/*/ann", "vmail/example.org/ann", "ann@example.org"),
        ("vmail/*/*/Maildir", "vmail/example.org/ann/Maildir", "ann@example.org"),
        ("*/*/mail", "mail.example.org/ann@example.net/mail", "ann@example.net"),
    ],
)
def test_the_user_is_named_as_dovecot_would(tmp_path, pattern, path, user):
    (tmp_path / path / "cur").mkdir(parents=True)
    [mailbox] = found(tmp_path / pattern)
    assert mailbox.user == sources.user_at(mailbox.address) == user
    assert mailbox.address == str(tmp_path / path)  # as the ledger holds it


@pytest.mark.parametrize(
    ("pattern", "path", "user"),
    [
        ("home/*/.mail", "home/ann/.mail", "ann"),
        ("home/*/.mail", "home/ann.lee/.mail", "ann.lee"),
        ("home/*/post", "home/ann/post", "ann"),
        ("home/[a-m]*/mail/Maildir", "home/ann/mail/Maildir", "ann"),
        ("vmail/*/*/mail/Maildir", "vmail/example.org/ann/mail/Maildir", "ann@example.org"),
        ("vmail/*/*/post", "vmail/example.org/ann.lee/post", "ann.lee@example.org"),
    ],
)
def test_the_last_wildcard_is_the_home(tmp_path, pattern, path, user):
    (tmp_path / path / "cur").mkdir(parents=True)
    [mailbox] = found(tmp_path / path, tmp_path / pattern)
    assert mailbox.user == sources.user_at(mailbox.address) == user


@pytest.mark.parametrize(
    ("location", "pattern", "control"),
    [
        ("~/mail/Maildir", "*/*/mail/Maildir", "~/ctl"),
        ("~/.mail", "*/*/.mail", "%h/%1n/%1.1Un/%-3.2d/%0.-2u/%2Mu/%2.256Nu/%Nn/%3Rd/%Lu"),
        ("~/%d/%1n/%n", "*/*/*/?/*", "{mail}/example.org/ann/ctl/%d/%n"),
    ],
)
def test_keywords_are_found_where_dovecot_puts_them(location, pattern, control):
    in_dovecot = control.format(mail="~/../..")
    with Dovecot(location=f"maildir:{location}:CONTROL={in_dovecot}") as dovecot:
        dovecot.deliver("ann@example.org", b"X-Spam-Flag: YES\n" + stamped(MAIL[0], "spam"))
        with dovecot.imap("ann@example.org") as client:
            client.select_folder("Junk")
            client.move(client.search(), "INBOX")
        mail = dovecot.folder / "mail"
        [mailbox] = found(mail / f"{pattern}:CONTROL={control.format(mail=mail)}")
        assert [entry.marks.out_of_junk for entry in mailbox.entries({})] == [True]


def test_layouts_names_and_compression(office):
    folders = [".INBOX.Junk", "Junk", "INBOX/spam/Old", ".Unerw&APw-nscht", ".Unerwünscht"]
    for number, folder in enumerate(folders):
        office.put(MAIL[number], folder, user=f"user{number}")
    office.put(gzip.compress(MAIL[5]), ".Junk")
    office.put(bz2.compress(MAIL[6]), ".Junk", user="bob")
    (office.folder("cat", ".Junk") / "new" / "1.M1.mx").write_bytes(MAIL[7].replace(b"\n", b"\r\n"))
    office.put(stamped(MAIL[8], "spam"), "Lists/Deep/Deeper", FILED)
    for odd in (".&broken!", os.fsdecode(b".\xff"), ".a..b"):
        office.put(stamped(MAIL[9], "ham"), odd, "S")
    assert office.retrain().problems == []
    assert [office.label(message) for message in MAIL] == [*["spam"] * 8, "ham", None]


def test_each_folder_has_its_own_keyword_letters(office):
    office.put(stamped(MAIL[0], "spam"), ".A", "a")
    office.put(stamped(MAIL[1], "spam"), ".B", "a")
    office.put(stamped(MAIL[2], "spam"), ".B", "z")
    (office.folder("ann", ".B") / "dovecot-keywords").write_bytes(
        b"0 Work\r\n25 $nbmilterfiled\r\n"
    )
    office.retrain()
    assert [office.label(message) for message in MAIL[:3]] == ["ham", None, "ham"]


def test_it_changes_nothing_and_opens_only_what_is_new(office):
    def snapshot():
        return {p: (p.stat().st_mtime_ns, p.stat().st_ctime_ns) for p in office.root.rglob("*")}

    office.put(MAIL[0], ".Junk")
    unread = office.put(MAIL[1])
    before = snapshot()
    office.retrain()
    assert snapshot() == before
    unread.rename(f"{unread}FS")
    assert office.retrain().opened == 0
    office.put(MAIL[2])
    assert office.retrain().opened == 1


def test_only_regular_files_in_the_mailbox_are_read(office, tmp_path):
    outside = tmp_path / "outside"
    (outside / "cur").mkdir(parents=True)
    (outside / "cur" / "1").write_bytes(MAIL[0])
    junk = office.folder("ann", ".Junk")
    (junk / "cur" / "link").symlink_to(outside / "cur" / "1")
    os.mkfifo(junk / "cur" / "pipe")
    (junk / "cur" / "folder").mkdir()
    (junk / "dovecot-keywords").unlink()
    os.mkfifo(junk / "dovecot-keywords")
    (junk / "dovecot.index").write_bytes(MAIL[1])
    (junk / "tmp" / "2").write_bytes(MAIL[2])
    (junk / "new").rmdir()
    (junk / "new").symlink_to(outside / "cur")
    (office.root / "ann" / ".Spam").symlink_to(outside)
    (office.root / "eve").symlink_to(office.root / "ann")
    office.put(MAIL[3], ".Junk", "a")
    summary = office.retrain()
    assert [(vote.voter, vote.label) for vote in office.votes()] == [("ann", "spam")]
    assert summary.opened == 1
    assert "eve is a link" in summary.problems[0]


def test_a_link_above_the_mailbox_is_followed_unless_a_user_could_have_made_it(office, tmp_path):
    require_root("test of owners")
    office.put(MAIL[0], ".Junk")
    link = tmp_path / "vmail"
    link.symlink_to(office.root)
    office.configure(maildirs=[f"{link}/*"])
    os.lchown(link, 65534, 65534)
    assert "vmail is a link" in office.retrain().problems[0]
    os.lchown(link, 0, 0)
    office.retrain()
    assert office.label(MAIL[0]) == "spam"


def test_what_cannot_be_read_is_reported_and_the_rest_is_learned(office):
    office.put(b"CRYPTED\x03\x07" + os.urandom(500), ".Junk")
    office.put(b"\x00\x01 not mail", ".Junk")
    office.put(MAIL[0], ".Junk")
    (office.root / "bob" / "mailboxes" / "INBOX" / "dbox-Mails").mkdir(parents=True)
    office.configure(maildirs=[f"{office.root}/*", "/nonexistent/*"])
    done = office.site.run("retrain", exits=(2,))
    assert "/nonexistent/*: matches no folder" in done.stderr
    assert "encrypted by Dovecot; use the IMAP source" in done.stderr
    assert "bob: this is a dbox store" in done.stderr
    assert office.lessons() == (250, 251)


def retrain_unprivileged(office):
    unprivileged = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    command = unprivileged * (os.geteuid() == 0) + office.site.command("retrain")
    return subprocess.run(command, capture_output=True, text=True)


def test_a_mailbox_that_may_not_be_entered_is_reported(office):
    for number, user in enumerate(("ann", "bob", "cat")):
        office.put(MAIL[number], "Maildir/.Junk", user=user)
    office.configure(maildirs=[f"{office.root}/*/Maildir"])
    closed = [office.root / "ann", office.root / "bob" / "Maildir" / ".Junk" / "cur"]
    for folder in closed:
        folder.chmod(0)
    done = retrain_unprivileged(office)
    for folder in closed:
        folder.chmod(0o700)
    assert (done.returncode, done.stderr.count("Permission denied")) == (2, 2)
    assert [office.label(message) for message in MAIL[:3]] == [None, None, "spam"]
    office.retrain()
    assert office.lessons() == (250, 253)


def test_a_pattern_that_stops_above_the_mailboxes_is_a_mistake(office):
    office.put(MAIL[0], "bob/Maildir/.Junk", user="example.org")
    [problem] = office.retrain().problems
    assert "not a Maildir, though bob/Maildir in it is" in problem


def test_an_unreadable_file_or_folder_loses_nothing_else_and_is_tried_again(office):
    office.put(stamped(MAIL[0], "ham"), ".Spam")
    office.retrain()
    closed = [office.put(MAIL[1], ".Junk"), office.folder("ann", ".Spam")]
    office.put(MAIL[2], ".Junk")
    for path in closed:
        path.chmod(0)
    done = retrain_unprivileged(office)
    for path in closed:
        path.chmod(0o700)
    assert "ann: .Spam: cannot read" in done.stderr and "ann: .Junk/cur: cannot" in done.stderr
    assert [office.label(message) for message in MAIL[:3]] == ["spam", None, "spam"]
    assert office.retrain().opened == 1
    assert office.label(MAIL[1]) == "spam"


def test_empty_and_huge_files_are_skipped_quietly(office):
    office.put(b"", ".Junk")
    os.truncate(office.put(MAIL[0], ".Junk"), 1 << 40)
    summary = office.retrain()
    assert (summary.problems, summary.skipped) == ([], {"empty": 1, "larger than 64 MB": 1})


def test_a_pattern_that_matches_no_maildir_is_a_mistake(office, tmp_path):
    (tmp_path / "homes" / "ann" / "Documents").mkdir(parents=True)
    office.configure(maildirs=[f"{tmp_path}/homes/*"])
    [problem] = office.retrain().problems
    assert "matches no Maildir" in problem
