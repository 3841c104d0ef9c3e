"""The administrator's ways to look at lessons, to take them back, and to undo that."""

import json
import time

from tests import samples
from tests.learning.office import FILED, stamped
from tests.learning.test_settled import fill

NEW = samples.message("tricky.raffle", 1)


def report_spam(office, count, user="ann", first=1000):
    return [office.put(stamped(m, "ham"), ".Junk", "", user) for m in samples.spam(count, first)]


def test_a_users_lessons_can_be_listed_and_forgotten_after_the_mail_is_gone(office):
    site, today = office.site, time.strftime("%F", time.localtime(office.now + 2))
    report_spam(office, 2)
    office.retrain(days_later=-3)
    before = office.model().id
    gone, _ = report_spam(office, 2, first=2000)
    office.retrain(days_later=3)
    listed = site.json("lessons", "--user", "ann", "--since", today, "--label", "spam")
    assert list(listed.values()) == [today, "ann", "spam", "reported", "active", 2]
    gone.unlink()
    assert site.json("forget", "--user", "ann", "--since", today)["forgotten"] == 2
    office.retrain(days_later=3)
    assert office.model().id == before


def test_rollback_steps_back_exactly_and_the_next_run_leaves_it(office):
    models = [office.model().id]
    path = office.put(stamped(NEW, "ham"), ".Junk")
    office.retrain()
    models.append(office.model().id)
    office.move(path, "")
    report_spam(office, 3)
    office.retrain()
    latest = office.model().id
    for model in reversed(models):
        assert office.site.json("rollback")["model"] == model
        office.retrain(days_later=3)
        assert office.model().id == model
    assert latest in office.site.run("rollback", "--list").stdout
    assert office.site.json("rollback", "--to", latest)["model"] == latest


def test_one_run_can_be_undone_and_what_came_later_stays(office):
    site = office.site
    report_spam(office, 3)
    office.retrain()
    site.run("forget", "--user", "ann")
    report_spam(office, 1, "bob", first=2000)
    office.retrain()
    assert office.lessons() == (250, 251)
    assert "nbmilter rollback --undo 5" in site.run("rollback", "--undo", 3).stdout
    assert office.lessons() == (250, 254)
    site.run("rollback", "--undo", 5)
    assert office.lessons() == (250, 251)
    listed = map(json.loads, site.run("rollback", "--list", "--json").stdout.splitlines())
    assert [run["id"] for run in listed if run["undone"]] == [5]


def test_rollback_untrains_the_site_only_when_told_to_and_not_for_good(new_office):
    fill(new_office)
    new_office.retrain()
    site, model = new_office.site, new_office.model().id
    assert "no earlier trained model" in site.run("rollback", exits=(2,)).stderr
    assert site.json("rollback", "--to", 0)["withdrawn"] == 240
    new_office.retrain(days_later=3)
    assert new_office.lessons() == (0, 0)
    assert site.json("rollback", "--to", 1)["model"] == model


def test_rollback_fails_if_it_cannot_reach_the_model(office):
    office.configure(keep={"at_most": 200})
    assert "It is not" in office.site.run("rollback", "--to", 1, exits=(2,)).stdout


def test_status_shows_corrections_and_what_rejecting_would_have_bounced(office):
    for number, score in enumerate((6.0, 11.0, 17.5)):
        message = stamped(samples.message("tricky", number), "spam", score)
        for user in ("ann", "bob"):
            office.put(message, "", FILED, user)
    report_spam(office, 2)
    office.site.configure(thresholds={"reject": 17})
    office.retrain()
    status = office.site.json("status")
    assert (status["rescued"], status["reported"], status["young"]) == (3, 2, True)
    assert status["would_bounce"] == {"8": 2, "10": 2, "12": 1, "15": 1, "17": 1, "20": 0}
    shown = office.site.run("status").stdout
    assert "rescued 3 flagged messages and reported 2" in shown and "model is young" in shown


def test_a_dry_run_says_what_and_why_and_changes_nothing(office):
    path = office.put(stamped(samples.message("tricky.sales_pitch", 1), "ham"), ".Junk")
    spooled = office.report("rescue", stamped(NEW, "spam"), "INBOX")
    shown = office.site.run("retrain", "--dry-run", "--maildir", office.root / "ann").stdout
    row = ["ann", "spam", "reported", "active", f".Junk/cur/{path.name}"]
    assert row in map(str.split, shown.splitlines())
    assert spooled.exists()
    assert (office.lessons(), office.votes()) == ((250, 250), [])
    assert office.site.json("retrain")["votes"] == {"ham": 1, "spam": 1}


def test_mistakes_on_the_command_line_are_named(office):
    run = office.site.run
    for command in ("release", "lessons", "forget"):
        assert "has no user nosuch" in run(command, "--user", "nosuch", exits=(2,)).stderr
    assert "ISO date" in run("lessons", "--since", "yesterday", exits=(2,)).stderr
    assert "spam" in run("lessons", "--since", "2020-03-01T14:30+01:00").stdout
    assert "in quotes" in run("retrain", "--maildir", "ann", "bob", exits=(2,)).stderr
    assert "is no run or model" in run("rollback", "--undo", 99, exits=(2,)).stderr


def test_no_mistake_of_the_administrator_deletes_a_vote(new_office):
    office, site = new_office, new_office.site
    office.configure(keep={"at_most": 120})
    fill(office)
    office.retrain()
    model = office.model().id
    site.learn(ham=samples.spam(120), spam=samples.ham(120))
    assert site.json("rollback")["model"] == model
    for at_most in (10, 120):
        office.configure(keep={"at_most": at_most})
        office.retrain()
    assert office.model().id == model


def test_a_plain_rollback_leaves_undone_what_was_undone(office):
    for count, first in (3, 1000), (1, 2000):
        report_spam(office, count, first=first)
        office.retrain()
    office.site.run("rollback", "--undo", 2)
    office.site.run("rollback")
    assert office.lessons() == (250, 250)
    assert "nothing of run 0" in office.site.run("rollback", "--undo", 0, exits=(2,)).stderr
