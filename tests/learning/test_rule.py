"""Each row of the table of lessons, from files on disk to the ledger."""

import shutil
from email.utils import formatdate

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

NEW = samples.message("tricky.raffle", 1)

ROWS = [
    # folder, what the filter said, flags, the lesson
    (".Junk", "ham", "", "spam"),
    (".Junk", None, "", "spam"),
    (".Junk", "untrained", "", "spam"),
    (".Junk", "error", "S", "spam"),
    (".Junk", "spam", "S" + FILED, None),
    (".Junk", "ham", "ST", None),
    ("", "spam", FILED, "ham"),
    (".Archive.2026", "spam", FILED, "ham"),
    ("", "spam", DOLLAR_NOTJUNK, "ham"),
    ("", "spam", NOTJUNK, "ham"),
    ("", "spam", "S", None),
    ("", "spam", "RS", None),
    ("", "spam", NONJUNK, None),
    ("", "ham", "S", None),
    ("", None, "S", None),
    ("", "ham", JUNK, None),
    ("", "ham", DOLLAR_NOTJUNK, None),
    ("", "ham", "RS", "ham"),
    (".Lists", None, "RS", "ham"),
    (".Trash", "spam", FILED, None),
    (".Trash", "ham", "RS", None),
    (".Sent", None, "RS", None),
    (".Drafts", "spam", FILED, None),
    (".Shared.bob.Junk", "ham", "", None),
    (".Virtual.All", "spam", FILED, None),
]


def test_where_a_message_lies_and_what_the_filter_said_decide_the_lesson(office):
    messages = [samples.message("tricky", number) for number in range(len(ROWS))]
    for number, (message, (folder, said, flags, _)) in enumerate(zip(messages, ROWS, strict=True)):
        office.put(stamped(message, said) if said else message, folder, flags, f"user{number}")
    office.retrain()
    assert [(*row[:3], office.label(m)) for row, m in zip(ROWS, messages, strict=True)] == ROWS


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
    office.put(stamped(NEW, "ham"), ".Junk")
    office.retrain()
    office.put(stamped(NEW, "ham"), "", "S")
    office.retrain()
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


def test_the_administrator_outvotes_the_mailboxes(office):
    office.site.learn(ham=[NEW])
    for user in ("ann", "bob"):
        office.put(stamped(NEW, "ham"), ".Junk", "", user)
    office.retrain()
    assert office.label(NEW) == "ham"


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


def fill(office, ham=120, spam=120, user="ann", first=0):
    for message in samples.ham(ham, first):
        office.put(message, "", "S", user, days_old=5)
    for message in samples.spam(spam, first):
        office.put(message, ".Junk", "", user)


def test_bootstrapping_takes_junk_and_only_the_kept_mail_that_can_be_trusted(new_office):
    office, extra = new_office, [samples.message("tricky", number) for number in range(7)]
    fill(office)
    office.put(stamped(extra[0], "spam"), ".Junk", FILED)
    office.put(extra[1], "", "RS")
    office.put(extra[2], "", "", days_old=5)
    office.put(
        f"Received: by mx; {formatdate(office.now)}\n".encode() + extra[3], "", "S", days_old=1
    )
    office.put(b"X-Spam-Status: Yes, score=9\n" + extra[4], "", "S", days_old=5)
    office.put(stamped(extra[5], "spam"), "", "S", days_old=5)
    office.put(extra[6], "", "S" + DOLLAR_JUNK, days_old=5)
    assert office.retrain().bootstrapping
    assert [office.label(message) for message in extra] == ["spam", "ham", *[None] * 5]
    assert office.lessons() == (121, 121)
    assert not office.retrain().bootstrapping


def test_bootstrapping_is_bounded_balanced_and_takes_the_newest(new_office):
    office, ham = new_office, samples.ham(400)
    for age, message in enumerate(ham):
        office.put(message, "", "S", days_old=5 + age)
    fill(office, ham=0, spam=230)
    office.retrain()
    assert office.lessons() == (230, 230)
    assert office.retrain().opened == 0
    assert (office.label(ham[229]), office.label(ham[230])) == ("ham", None)
    fill(office, ham=0, spam=200, first=1000)
    office.configure(bootstrap_lessons=300)
    office.retrain(bootstrap=True)
    assert office.lessons()[0] == 300
    assert 300 <= office.lessons()[1] <= 430


def test_bootstrapping_lasts_until_the_model_is_trained(new_office):
    fill(new_office, ham=40, spam=500)
    new_office.retrain()
    assert new_office.lessons() == (40, 200)
    assert new_office.retrain().opened == 0
    fill(new_office, ham=260, spam=0, user="ann", first=40)
    assert new_office.retrain().bootstrapping
    assert new_office.lessons() == (300, 300)


def test_a_pop3_user_teaches_nothing(new_office):
    """The download marks missed spam as read, and they never see what was filed in Junk."""
    office, missed = new_office, samples.spam(10, first=1000)
    for message in missed:
        office.put(stamped(message, "ham"), "", "S", "pop", days_old=30)
    office.put(stamped(NEW, "spam"), ".Junk", FILED, "pop")
    fill(office)
    office.retrain()
    office.site.learn(spam=samples.spam(100, first=2000))
    office.retrain()
    assert [vote.label for vote in office.votes(voter="pop")] == ["spam"]


def test_a_site_with_no_filing_rule_does_not_learn_its_flagged_mail_as_ham(office):
    for message in samples.spam(30, first=1000):
        office.put(stamped(message, "spam"), "", "S", days_old=30)
    office.put(stamped(NEW, "ham"), ".Junk", "S")
    office.site.learn(spam=samples.spam(100, first=2000))
    office.retrain()
    office.retrain(bootstrap=True)
    assert office.lessons() == (250, 351)


def test_ham_is_topped_up_from_mail_that_was_read_and_kept_for_weeks(office):
    old, young = samples.ham(150, first=1000), samples.ham(5, first=2000)
    for message in old:
        office.put(stamped(message, "ham"), "", "S", days_old=30)
    for message in young:
        office.put(stamped(message, "ham"), "", "S", days_old=10)
    office.put(stamped(NEW, "ham"), "", "S", days_old=25)
    office.put(stamped(NEW, "ham"), ".Junk", "", "bob")
    office.put(stamped(samples.message("tricky", 9), "ham"), ".Junk")
    office.retrain()
    assert office.lessons() == (250, 252)
    office.site.learn(spam=samples.spam(98, first=2000))
    office.retrain()
    assert office.lessons() == (349, 350)
    assert office.label(NEW) == "spam"
    assert {office.label(message) for message in young} == {None}
    assert office.retrain().opened == 0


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
