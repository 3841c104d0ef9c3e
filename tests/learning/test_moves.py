"""Each row of the table of lessons, from files on disk to the ledger."""

import shutil

import pytest

from tests import samples
from tests.learning.office import (
    DOLLAR_JUNK,
    DOLLAR_NOTJUNK,
    FILED,
    JUNK,
    NONJUNK,
    NOTJUNK,
    stamped,
)
from tests.learning.test_settled import fill

NEW = samples.message("tricky.raffle", 1)

OLD_FILTER = b"X-Spam-Flag: YES\n"

ROWS = [
    # folder, what the filter said, flags, the vote at once, the vote once it has settled
    (".Junk", "ham", "", "reported", "reported"),
    (".Junk", None, "", "junked", "junked"),
    (".Junk", "untrained", "", "junked", "junked"),
    (".Junk", "error", "S", "junked", "junked"),
    (".Junk", "spam", "S" + FILED, None, "filed"),
    (".Junk", "spam", FILED, None, None),
    (".Junk", "spam", "RS" + FILED, "answered", "answered"),
    (".Junk", "ham", "RS", "reported", "reported"),
    (".Junk", "ham", "ST", None, None),
    ("", "spam", FILED, "rescued", "rescued"),
    (".Archive.2026", "spam", FILED, "rescued", "rescued"),
    ("", "spam", "S" + DOLLAR_NOTJUNK, None, None),
    ("", "spam", NOTJUNK, None, None),
    ("", "spam", "S", None, None),
    ("", "spam", "RS", "answered", "answered"),
    ("", "spam", NONJUNK, None, None),
    ("", "ham", "S", None, "read"),
    ("", None, "S" + JUNK, None, "read"),
    ("", "ham", "S" + DOLLAR_JUNK, None, None),
    ("", "ham", "S" + DOLLAR_JUNK + DOLLAR_NOTJUNK, None, "read"),
    ("", "ham", "", None, None),
    ("", "ham", "RS", "answered", "answered"),
    (".Lists", None, "RS", "answered", "answered"),
    (".Trash", "spam", FILED, None, None),
    (".Trash", "ham", "RS", None, None),
    (".Sent", None, "RS", None, None),
    (".Drafts", "spam", FILED, None, None),
    (".Shared.bob.Junk", "ham", "", None, None),
    (".Virtual.All", "spam", FILED, None, None),
]


def reasons(office):
    return {vote.voter: vote.reason for vote in office.votes()}


def test_where_a_message_lies_and_what_the_filter_said_decide_the_vote(office):
    for number, (folder, said, flags, _, _) in enumerate(ROWS):
        message, user = samples.message("tricky", number), f"user{number}"
        office.put(stamped(message, said) if said else message, folder, flags, user)
        office.put(stamped(NEW, "spam"), ".Junk" if folder != ".Junk" else ".Trash", FILED, user)
        office.put(NEW.replace(b"Ref.", b"Old"), user=user, days_old=9)
    office.retrain()
    at_once = reasons(office)
    office.retrain(days_later=2)
    users, later = [f"user{number}" for number in range(len(ROWS))], reasons(office)
    assert [
        (*r[:3], at_once.get(u), later.get(u)) for r, u in zip(ROWS, users, strict=True)
    ] == ROWS


def test_what_an_old_filter_filed_is_no_report_until_somebody_has_read_it(office):
    office.put(OLD_FILTER + stamped(NEW, "ham"), ".Junk", "", "ann", days_old=9)
    office.put(OLD_FILTER + stamped(NEW, "ham"), ".Junk", "S", "bob", days_old=9)
    office.put(OLD_FILTER + NEW, ".Junk", "", "cat", days_old=9)
    office.retrain()
    assert reasons(office) == {"bob": "reported", "cat": "filed"}


def test_mail_that_a_list_blocked_is_no_lesson(office):
    blocked = stamped(NEW, "spam").replace(b"model=none", b"model=none; rule=block")
    office.put(blocked, ".Junk", "S" + FILED, days_old=9)
    assert office.retrain().cast == []


def test_an_earlier_sighting_in_junk_is_evidence_of_a_rescue(office):
    path = office.put(stamped(NEW, "spam"), ".Junk")
    office.retrain()
    assert office.label(NEW) is None
    path = office.move(path, ".Trash")
    office.retrain(days_later=1)
    assert office.label(NEW) is None
    office.move(path, ".Archive")
    office.retrain(days_later=1)
    assert office.label(NEW) == "ham"


@pytest.mark.parametrize(
    ("said", "flags", "folders", "labels"),
    [
        ("spam", FILED, ["", ".Junk", ""], ["ham", "spam", "ham"]),
        ("ham", "", [".Junk", "", ".Junk"], ["spam", "ham", "spam"]),
        ("ham", "", [".Junk", ".Trash"], ["spam", "spam"]),
        ("spam", FILED, ["", ".Trash"], ["ham", "ham"]),
    ],
)
def test_a_user_can_change_their_mind_but_deleting_says_nothing(
    office, said, flags, folders, labels
):
    path = office.put(stamped(NEW, said), "", flags)
    for folder, label in zip(folders, labels, strict=True):
        path = office.move(path, folder)
        office.retrain()
        assert office.label(NEW) == label
    path.unlink()
    office.retrain()
    assert office.label(NEW) == labels[-1]


def test_a_copy_left_in_the_inbox_does_not_undo_a_report(office):
    junked = office.put(stamped(NEW, "ham"), ".Junk")
    office.retrain()
    office.put(stamped(NEW, "ham"), "", "S")
    office.retrain()
    junked.unlink()
    office.retrain(days_later=3)
    assert office.label(NEW) == "spam"


@pytest.mark.parametrize(
    ("said", "first", "flags", "second", "label"),
    [("ham", ".Junk", "", "", "spam"), ("spam", "", FILED, ".Junk", "ham")],
)
def test_a_second_delivery_of_the_same_text_is_no_move(office, said, first, flags, second, label):
    path = office.put(stamped(NEW, said), first, flags)
    office.retrain()
    path.unlink()
    again = b"Received: by mx.example.org; Fri, 1 Jan 2027 08:00:00 +0000\n" + NEW
    office.put(stamped(again, said), second, flags)
    office.retrain()
    assert office.label(NEW) == label


def test_a_message_is_one_lesson_and_each_mailbox_has_one_vote(office):
    def copy(user):
        return stamped(f"Delivered-To: {user}@example.org\n".encode() + NEW, "ham")

    office.put(copy("ann"), "", "RS", "ann")
    for _ in range(3):
        office.put(copy("bob"), ".Junk", "", "bob")
    office.retrain()
    assert office.label(NEW) is None
    office.put(copy("cat"), ".Junk", "", "cat")
    office.retrain()
    assert office.label(NEW) == "spam"
    assert office.lessons() == (250, 251)


def test_between_the_administrator_and_a_move_the_later_wins(office):
    office.site.learn(ham=[NEW])
    office.put(stamped(NEW, "spam"), ".Junk", "S" + FILED, "bob", days_old=9)
    office.retrain()
    assert office.label(NEW) == "ham"
    office.put(stamped(NEW, "ham"), ".Junk")
    office.retrain()
    assert office.label(NEW) == "spam"
    assert office.site.learn(ham=[NEW])["moved"] == 1
    office.retrain(days_later=3)
    assert office.label(NEW) == "ham"


def test_a_report_outweighs_a_few_who_merely_kept_the_message(office):
    for user in ("bob", "cat", "dan"):
        office.put(stamped(NEW, "ham"), "", "S", user, days_old=9)
        office.put(samples.message("spam", 1), ".Junk", "S", user)
    office.retrain()
    assert office.label(NEW) == "ham"
    office.put(stamped(NEW, "ham"), ".Junk")
    office.retrain()
    assert office.label(NEW) == "spam"


def test_copies_left_in_junk_never_outvote_a_rescue(office):
    for number in range(8):
        office.put(stamped(NEW, "spam"), ".Junk", "S" + FILED, f"user{number}", days_old=3)
    office.put(stamped(NEW, "spam"), "", FILED)
    office.retrain()
    assert office.label(NEW) == "ham"


def test_the_original_of_a_rescued_copy_has_not_been_put_back(office):
    office.put(stamped(NEW, "spam"), ".Junk", "S" + FILED)
    office.put(stamped(NEW, "spam"), "", "S" + FILED)
    office.report("rescue", stamped(NEW, "spam"), "INBOX")
    office.retrain(spool_only=True)
    office.retrain()
    office.retrain(days_later=3)
    assert reasons(office) == {"ann": "rescued"}


def test_kept_mail_can_be_reported_by_a_client_that_gives_it_a_new_date(office):
    fill(office, ham=0, spam=1)
    kept = office.put(stamped(NEW, "ham"), "", "S", days_old=3)
    office.retrain()
    kept.unlink()
    office.put(stamped(NEW, "ham"), ".Junk", "S")
    office.retrain()
    assert office.label(NEW) == "spam"


def test_abuse_postmaster_and_shared_folders_vote_only_if_configured(office):
    messages = [samples.message("tricky", number) for number in range(3)]
    office.put(messages[0], ".Junk", user="abuse")
    office.put(messages[1], ".Junk", user="Postmaster@example.org")
    office.put(messages[2], ".Team", "RS")
    (office.folder("ann", ".Team") / "dovecot-shared").touch()
    office.retrain()
    assert office.lessons() == (250, 250)
    office.configure(ignore_users=[], folders={"kept": ["team"]})
    office.retrain()
    assert office.lessons() == (251, 252)


def test_a_mailbox_that_is_missing_or_empty_unlearns_nothing(office):
    office.put(stamped(NEW, "ham"), ".Junk", user="bob")
    office.retrain()
    model = office.model().id
    shutil.rmtree(office.root / "bob")
    office.retrain()
    office.folder("bob", "")
    office.retrain()
    assert office.model().id == model


def test_a_copy_of_flagged_mail_is_a_rescue_only_once_the_original_has_left_junk(office):
    original = office.put(stamped(NEW, "spam"), ".Junk", FILED)
    office.put(stamped(NEW, "spam"), ".Evidence", FILED)
    office.retrain()
    assert (office.retrain().opened, office.label(NEW)) == (0, None)
    original.rename(f"{original}T")
    office.retrain()
    assert office.label(NEW) == "ham"
