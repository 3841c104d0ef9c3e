"""The IMAP source, against Dovecot with a store that only it can read."""

import contextlib
import itertools

import pytest

from nbmilter.mailboxes import imap
from tests import samples
from tests.learning.office import stamped
from tests.servers.dovecot import PASSWORD, Dovecot

MAIL = [samples.message("tricky", number) for number in range(12)]
JUNK = "Tat"  # known only by its special-use flag
PUBLIC = """namespace team {
  type = public
  prefix = Team.
  separator = .
  location = mdbox:~/team
}
namespace inbox {
  separator = .
}"""

_names = (f"user{number}@example.org" for number in itertools.count())


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot(location="mdbox:~/mdbox", junk=JUNK, extra=PUBLIC) as server:
        yield server


@pytest.fixture
def user(dovecot, office):
    name = next(_names)
    office.configure(maildirs=[], imap=[dovecot.imap_source(name)])
    return name


def move_all(dovecot, user, source, target):
    with dovecot.imap(user) as client:
        client.select_folder(source)
        client.move(client.search(), target)


def test_it_learns_moves_marks_nothing_and_fetches_only_what_is_new(office, dovecot, user):
    dovecot.deliver(user, stamped(MAIL[0], "spam"))
    move_all(dovecot, user, JUNK, "INBOX")
    with dovecot.imap(user) as client:
        for folder in (f"{JUNK}.Old", "Team.News", "2026", 'Say "hi"', "Büro"):
            client.create_folder(folder)
        client.append(JUNK, MAIL[1], ["7", "NIL"])
        client.append(f"{JUNK}.Old", MAIL[2])
        client.append(JUNK, MAIL[3], ["\\Deleted"])
        client.append("Sent", MAIL[4], ["\\Answered"])
        client.append("Team.News", MAIL[5], ["\\Answered"])
    assert office.retrain().problems == []
    assert [office.label(m) for m in MAIL[:6]] == ["ham", "spam", "spam", None, None, None]
    with dovecot.imap(user) as client:
        for folder in ("INBOX", JUNK):
            client.select_folder(folder)
            assert client.search("SEEN") == []
            client.add_flags(client.search(), ["\\Seen"])
    assert office.retrain().opened == 0


def test_a_changed_uidvalidity_teaches_nothing_twice(office, dovecot, user):
    dovecot.deliver(user, stamped(MAIL[0], "ham"))
    move_all(dovecot, user, "INBOX", JUNK)
    office.retrain()
    model = office.model().id
    dovecot.doveadm("mailbox", "update", "-u", user, "--uid-validity", "77", JUNK)
    summary = office.retrain()
    assert (summary.opened, summary.cast, office.model().id) == (1, [], model)
    move_all(dovecot, user, JUNK, "INBOX")
    office.retrain()
    assert office.label(MAIL[0]) == "ham"


def test_a_dropped_connection_is_made_again(office, dovecot, user):
    with dovecot.imap(user) as client:
        for message in MAIL:
            client.append(JUNK, message)
    [mailbox] = imap.mailboxes(
        office.site.settings.retrain.imap[0], office.site.settings.retrain.folders
    )
    with contextlib.closing(mailbox.read(mailbox.entries({}))) as reading:
        first = next(reading)
        assert user in dovecot.doveadm("kick", user)
        assert len({entry.key for entry, _ in [first, *reading]}) == len(MAIL)


def test_accounts_with_their_own_passwords_over_starttls(office, dovecot, user, tmp_path):
    with dovecot.imap(user) as client:
        client.append(JUNK, MAIL[0])
    passwords = tmp_path / "passwords"
    passwords.write_bytes(f"\ufeffbob@example.org:not:this\r\n\r\n{user}:{PASSWORD}\r\n".encode())
    source = {"host": "127.0.0.1", "port": dovecot.imap_port, "starttls": True}
    office.configure(
        imap=[source | {"ca_file": str(dovecot.certificate), "password_file": str(passwords)}]
    )
    [problem] = office.retrain().problems
    assert "bob@example.org" in problem and "refused" in problem and "not:this" not in problem
    assert office.label(MAIL[0]) == "spam"


@pytest.mark.parametrize("change", [{"ca_file": None}, {"host": "localhost"}])
def test_a_certificate_that_does_not_verify_is_refused(office, dovecot, user, change):
    office.configure(imap=[dovecot.imap_source(user) | change])
    [problem] = office.retrain().problems
    assert "the certificate is not trusted" in problem
    assert f"user=<{user}>" not in dovecot.log()


def test_a_folder_that_cannot_be_selected_loses_nothing_else(office):
    with Dovecot() as server:
        user = next(_names)
        office.configure(maildirs=[], imap=[server.imap_source(user)])
        with server.imap(user) as client:
            client.create_folder("Archive")
            client.append("Archive", MAIL[0], ["\\Answered"])
            client.append("Junk", MAIL[1])
        closed = server.maildir(user) / ".Archive"
        closed.chmod(0)
        [problem] = office.retrain().problems
        assert "Archive: the server refused" in problem
        assert [office.label(message) for message in MAIL[:2]] == [None, "spam"]
        closed.chmod(0o700)
        office.retrain()
        assert office.label(MAIL[0]) == "ham"


def test_a_folder_is_searched_a_range_at_a_time(dovecot, office, user, monkeypatch):
    monkeypatch.setattr(imap, "UIDS_PER_SEARCH", 5)
    with dovecot.imap(user) as client:
        client.multiappend(JUNK, MAIL)
    office.retrain()
    assert office.labels(MAIL) == ["spam"] * len(MAIL)


def test_oauth_2(new_office):
    with Dovecot(extra="auth_mechanisms = plain xoauth2") as server:
        with server.imap("zoe@example.org") as client:
            client.append("Junk", MAIL[0])
        (server.folder / "users").write_text("anyone:{PLAIN}token.zoe@example.org\n")
        server.doveadm("reload")
        source = server.imap_source("zoe@example.org") | {"master": None, "password_file": None}
        for command, problem in [
            ("echo wrong", "refused"),
            ("false", "token_command failed"),
            ("echo token.%u", ""),
        ]:
            new_office.configure(maildirs=[], imap=[source | {"token_command": command}])
            problems = "".join(new_office.retrain().problems)
            assert (problem in problems, bool(problems)) == (True, bool(problem))
    assert new_office.label(MAIL[0]) == "spam"


@pytest.mark.parametrize("layout", ["", ":LAYOUT=fs"])
def test_keywords_that_dovecot_keeps_outside_the_maildir(new_office, layout):
    with Dovecot(location=f"maildir:~/Maildir:CONTROL=~/control/%n{layout}") as server:
        server.deliver("zoe@example.org", stamped(MAIL[0], "spam"))
        move_all(server, "zoe@example.org", "Junk", "INBOX")
        new_office.configure(maildirs=[server.maildirs])
        assert "CONTROL=" in new_office.site.run("doctor", exits=[2]).stdout
        new_office.configure(maildirs=[f"{server.maildirs}:CONTROL=~/control/%n"])
        new_office.retrain()
    assert [vote.reason for vote in new_office.votes()] == ["rescued"]
