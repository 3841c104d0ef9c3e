"""The first run, and what a sample may and may not take."""

from email.utils import formatdate

import pytest

from tests import samples
from tests.learning.office import DAY, DOLLAR_NOTJUNK, stamped
from tests.learning.test_rule import NEW, fill
from tests.learning.test_safeguards import report_spam


def received(message, at):
    return f"Received: by mx.example.org; {formatdate(at)}\n".encode() + message


def test_asking_to_bootstrap_replaces_votes_that_the_cap_held(office):
    fill(office, first=1000)
    assert office.retrain().over_cap == ["ann"]
    office.retrain(bootstrap=True)
    assert office.lessons() == (370, 370)
    assert office.votes(states=["held"]) == []


def test_agreeing_with_the_administrator_counts_towards_no_cap(office):
    for message in samples.spam(60):
        office.put(stamped(message, "ham"), ".Junk")
    report_spam(office, 2)
    assert office.retrain().over_cap == []
    assert office.lessons() == (250, 252)


def test_only_the_rescues_that_the_sample_chose_escape_the_cap(new_office):
    new_office.configure(daily_cap=5, bootstrap_lessons=5)
    fill(new_office, ham=0, spam=5)
    for message in samples.ham(100):
        new_office.put(stamped(message, "spam"), "", "S" + DOLLAR_NOTJUNK, days_old=5)
    assert new_office.retrain().over_cap == ["ann"]
    assert new_office.lessons() == (5, 5)


@pytest.mark.parametrize("command", [["rollback"], ["forget", "--user", "ann"]])
def test_no_sample_makes_up_for_what_was_taken_back(office, command):
    fill(office, ham=0, spam=1, first=3000)
    for message in samples.ham(250, first=1000):
        office.put(message, "", "S", days_old=30)
    office.site.learn(spam=samples.spam(99, first=2000))
    office.retrain()
    assert office.lessons() == (350, 350)
    office.site.run(*command)
    office.retrain()
    assert office.lessons() == (250, 349)
    office.retrain(bootstrap=True)
    assert office.lessons() == (400, 349)


def test_the_very_first_run_can_be_rolled_back(new_office):
    fill(new_office, ham=300)
    new_office.retrain()
    assert new_office.site.json("rollback")["run"] == 0
    new_office.retrain()
    assert new_office.lessons() == (0, 0)
    assert "no earlier model" in new_office.site.run("rollback", exits=(2,)).stderr


@pytest.mark.parametrize("days_old", [0, 1000])
def test_copied_and_ancient_mailboxes_bootstrap(new_office, days_old):
    for ham, spam in zip(samples.ham(110), samples.spam(110), strict=True):
        new_office.put(received(ham, new_office.now - 1000 * DAY), "", "S", days_old=days_old)
        new_office.put(spam, ".Junk", days_old=days_old)
    new_office.retrain()
    assert new_office.lessons() == (110, 110)


def test_a_bootstrap_that_falls_short_says_why_except_to_cron(new_office):
    office, site, (new, unread, unsorted) = new_office, new_office.site, samples.ham(3)
    office.put(received(new, office.now), "", "S")
    office.put(NEW, ".Junk")
    office.put(unread, days_old=5)
    office.put(unsorted, "", "S", "bob", days_old=5)
    shown = site.run("retrain", "--dry-run").stdout
    reasons = site.json("retrain")["untrained_because"]
    for words in ("Junk folders", "1 under three days", "1 unread", "1 in a mailbox that does not"):
        assert words in shown and words in " ".join(reasons)
    done = site.run("retrain")
    assert done.stdout + done.stderr == ""
    office.retrain(days_later=4)
    assert office.label(new) == "ham"


@pytest.mark.parametrize(("sorted_ham", "taken"), [(120, 0), (0, 10)])
def test_users_who_never_sort_junk_give_ham_only_if_it_is_needed(new_office, sorted_ham, taken):
    fill(new_office, ham=sorted_ham)
    new_office.put(b"X-Spam-Flag: YES\n" + NEW, ".Junk", "", "pop")
    for message in samples.ham(10, first=1000):
        new_office.put(message, "", "S", "pop", days_old=30)
    new_office.retrain()
    assert len(new_office.votes(voter="pop", label="ham")) == taken
