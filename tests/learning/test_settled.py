"""Mail that nobody moved: the first run, the sample, and the mailboxes that cannot be trusted."""

from email.utils import formatdate

import pytest

from nbmilter.learning import changes
from tests import samples
from tests.learning.office import DAY, FILED, stamped

NEW = samples.message("tricky.raffle", 1)


def fill(office, ham=120, spam=120, user="ann", first=0):
    for message in samples.ham(ham, first):
        office.put(message, "", "S", user, days_old=5)
    for message in samples.spam(spam, first):
        office.put(message, ".Junk", "", user, days_old=5)


def received(message, at):
    return f"Received: by mx.example.org; {formatdate(at)}\n".encode() + message


def from_strangers(messages):
    """Each from a sender of its own, as most spam is."""
    return [m.replace(b"@", b".%d@" % number, 1) for number, m in enumerate(messages)]


def test_the_first_run_learns_the_mailboxes_and_the_next_opens_nothing(new_office):
    fill(new_office)
    new_office.retrain()
    assert new_office.lessons() == (120, 120)
    published = new_office.model().published
    assert new_office.retrain(days_later=1).opened == 0
    assert new_office.model().published == published
    assert new_office.site.run("rollback", "--list", "--json").stdout.count("\n") == 1


def test_old_junk_is_learned_after_a_learn_with_no_option_and_no_complaint(office):
    fill(office, first=1000)
    done = office.site.run("retrain")
    assert (done.stdout + done.stderr, office.lessons()) == ("", (370, 370))


def test_a_cron_line_from_the_first_release_still_works(new_office):
    fill(new_office)
    assert new_office.site.json("retrain", "--bootstrap")["lessons"] == {"ham": 120, "spam": 120}


def test_mail_is_learned_when_it_has_been_read_and_has_settled(office):
    fill(office, ham=0, spam=1)
    path = office.put(stamped(NEW, "ham"))
    office.retrain(days_later=3)
    assert office.label(NEW) is None
    path.rename(f"{path}S")
    office.retrain()
    assert office.label(NEW) == "ham"


@pytest.mark.parametrize("days_old", [0, 1000])
def test_copied_and_ancient_mailboxes_are_learned(new_office, days_old):
    for ham, spam in zip(samples.ham(110), samples.spam(110), strict=True):
        new_office.put(received(ham, new_office.now - 1000 * DAY), "", "S", days_old=days_old)
        new_office.put(spam, ".Junk", days_old=days_old)
    new_office.retrain()
    assert new_office.lessons() == (110, 110)


def test_a_first_run_that_falls_short_says_why_except_to_cron(new_office):
    office, site, (new, unread, unsorted) = new_office, new_office.site, samples.ham(3)
    office.put(received(new, office.now), "", "S")
    office.put(NEW, ".Junk")
    office.put(unread, days_old=5)
    office.put(unsorted, "", "S", "bob", days_old=5)
    shown = site.run("retrain", "--dry-run").stdout
    causes = " ".join(site.json("retrain")["untrained_because"])
    for words in ("Junk folders", "1 too new", "1 unread", "1 in a mailbox that does not"):
        assert words in shown and words in causes
    done = site.run("retrain")
    assert done.stdout + done.stderr == ""
    office.retrain(days_later=4)
    assert office.label(new) == "ham"


def test_mailboxes_take_turns_to_give_their_newest_and_the_rest_is_passed_over(
    new_office, monkeypatch
):
    monkeypatch.setattr(changes, "SAMPLE", 30)
    office, busy = new_office, samples.ham(100)
    for age, message in enumerate(busy):
        office.put(message, "", "S", days_old=5 + age)
    fill(office, ham=0, spam=100)
    fill(office, ham=10, spam=1, user="bob", first=1000)
    assert office.retrain().opened == 60
    assert office.labels(busy[19:21]) == ["ham", None]
    assert office.statuses("bob") == {"active": 11}
    assert office.retrain(days_later=1).opened == 0


def test_moves_are_found_among_more_new_mail_than_a_night_opens(office, monkeypatch):
    monkeypatch.setattr(changes, "SAMPLE", 10)
    missed, flagged = (
        samples.message("tricky.sales_pitch", 1),
        office.put(stamped(NEW, "spam"), ".Junk", days_old=1),
    )
    office.retrain()
    office.move(flagged, "")
    office.put(stamped(missed, "ham"), ".Junk", "S", days_old=1)
    for ham, spam in zip(samples.ham(50, 1000), samples.spam(50, 1000), strict=True):
        office.put(stamped(ham, "ham"))
        office.put(stamped(spam, "spam"), ".Junk")
    assert office.retrain().opened == 21
    assert office.labels([NEW, missed]) == ["ham", "spam"]


def test_a_mailbox_that_nobody_sorts_gives_ham_only_from_regular_senders(new_office):
    """A POP3 download marks missed spam as read, and its user never sees what was filed."""
    office, missed = new_office, from_strangers(samples.spam(10))
    regular = [samples.message("tricky.raffle", number) for number in range(3)]
    for message in missed + regular:
        office.put(stamped(message, "ham"), "", "S", "pop", days_old=30)
    office.put(stamped(samples.message("spam", 99), "spam"), ".Junk", FILED, "pop", days_old=30)
    office.retrain()
    assert office.labels(missed + regular) == [None] * 10 + ["ham"] * 3
    assert office.lessons() == (3, 0)


@pytest.mark.parametrize("junk_flags", ["", "S"])
def test_a_spam_trap_gives_no_ham(new_office, junk_flags):
    fill(new_office)
    for message in samples.spam(60, first=1000):
        new_office.put(message, "", "S", "trap", days_old=30)
    new_office.put(b"X-Spam-Flag: YES\n" + samples.message("spam", 1), ".Junk", junk_flags, "trap")
    new_office.retrain()
    assert new_office.lessons() == (120, 120)


def test_a_site_with_no_filing_rule_does_not_learn_its_flagged_mail_as_ham(office):
    for message in samples.spam(30, first=1000):
        office.put(stamped(message, "spam"), "", "S", days_old=30)
    office.put(stamped(NEW, "ham"), ".Junk", "S")
    office.retrain()
    assert [vote.label for vote in office.votes()] == ["spam"]


def test_a_clock_that_is_years_out_loses_nothing(office):
    fill(office, first=1000)
    office.retrain()
    model = office.model().id
    for days in (1100, -2200, 1100):
        office.retrain(days_later=days)
        office.site.run("rebuild")
        assert office.model().id == model
    office.put(stamped(NEW, "ham"), ".Junk")
    office.retrain()
    assert office.label(NEW) == "spam"


def test_settled_mail_is_looked_at_again_when_its_user_first_reads_junk(new_office):
    for message in from_strangers(samples.ham(10)):
        new_office.put(stamped(message, "ham"), "", "S", days_old=9)
    junk = [new_office.put(stamped(m, "spam"), ".Junk", days_old=9) for m in samples.spam(10)]
    new_office.retrain()
    assert new_office.lessons() == (0, 0)
    junk[0].rename(f"{junk[0]}S")
    new_office.retrain()
    assert new_office.lessons() == (10, 10)
