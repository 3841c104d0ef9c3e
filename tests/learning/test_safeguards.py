"""Caps, the trial, and the administrator's ways to take lessons back."""

import json
import shutil
import time

import pytest

from nbmilter.store import last_run
from tests import samples
from tests.learning import replay
from tests.learning.office import FILED, Office, stamped
from tests.servers.daemon import Daemon

NEW = samples.message("tricky.raffle", 1)


def report_spam(office, count, user="ann", first=1000):
    """Real spam from as many senders, so that only the daily cap applies."""
    messages = [
        message.replace(b"From: ", b"List-Id: <%d.example.net>\nFrom: " % number, 1)
        for number, message in enumerate(samples.spam(count, first), first)
    ]
    return [office.put(stamped(message, "ham"), ".Junk", "", user) for message in messages]


def test_a_user_over_the_daily_cap_has_the_whole_day_held_until_it_is_released(office):
    before = office.model().id
    report_spam(office, 30)
    office.site.run("retrain")
    assert office.lessons() == (250, 280)
    report_spam(office, 21, first=2000)
    assert "ann went over retrain.daily_cap (50)" in office.site.run("retrain").stderr
    assert office.model().id == before
    assert office.site.json("status")["held"] == 51
    assert office.site.run("retrain").stderr == ""

    report_spam(office, 1, first=3000)
    office.retrain(days_later=1)
    assert office.lessons() == (250, 251)
    shutil.rmtree(office.root / "ann" / ".Junk")
    assert office.site.json("release", "--user", "Ann")["released"] == 51
    assert office.lessons() == (250, 302)


def test_releasing_does_not_overrule_what_the_user_did_later(office):
    office.configure(daily_cap=2)
    path, *_ = report_spam(office, 3)
    office.retrain()
    office.move(path, "")
    office.retrain(days_later=1)
    office.site.run("release", "--all")
    assert office.lessons() == (251, 252)


def test_answering_much_mail_holds_nothing(office):
    office.configure(daily_cap=5)
    for message in samples.ham(8, first=1000):
        office.put(stamped(message, "ham"), "", "RS")
    assert office.retrain().over_cap == []
    assert office.lessons() == (255, 250)


def test_lessons_about_one_list_are_capped_across_users(office):
    office.configure(sender_cap=4)
    for number, message in enumerate(samples.spam(7, first=1000)):
        listed = stamped(b"List-Id: News <news.example.net>\n" + message, "ham")
        office.put(listed, ".Junk", "", f"user{number}")
        if number in (2, 6):
            office.retrain(days_later=1)
    assert office.lessons() == (250, 254)
    assert len(office.votes(states=["capped"])) == 3


@pytest.fixture
def real_office(site, trained_state):
    shutil.copytree(trained_state, site.state)
    return Office(site)


@pytest.fixture
def unseen(corpus):
    """Mail that `real_office` was not taught, by label."""
    letters = replay.letters(corpus[4000::10])
    return {label: [x.data for x in letters if x.label == label] for label in ("ham", "spam")}


def test_harmful_lessons_are_refused_and_the_next_night_goes_on(real_office, unseen):
    office, site = real_office, real_office.site
    before = office.model().id
    for message in unseen["ham"][::8]:
        office.put(stamped(message, "ham"), ".Junk", "", "eve")
    assert "refused the spam lessons of eve" in site.run("retrain", exits=(2,)).stderr
    assert office.model().id == before
    with Daemon(site, workers=1) as daemon:
        assert daemon.metric("nbmilter_retrain_refused") == 1
        assert daemon.metric("nbmilter_held_votes") == len(unseen["ham"][::8])

    office.put(stamped(unseen["ham"][1], "ham"), ".Junk", "", "eve")
    office.put(stamped(unseen["spam"][0], "ham"), ".Junk", "", "ann")
    assert "held new votes of eve" in site.run("retrain").stderr
    assert (office.label(unseen["ham"][1]), office.label(unseen["spam"][0])) == (None, "spam")
    assert not last_run.read(site.state).refused

    site.run("forget", "--user", "eve", "--held")
    office.put(stamped(unseen["spam"][1], "ham"), ".Junk", "", "eve")
    site.run("retrain")
    assert office.label(unseen["spam"][1]) == "spam"


def test_good_mail_junked_by_many_users_at_once_is_refused(real_office, unseen):
    for number, message in enumerate(unseen["ham"][::8]):
        real_office.put(stamped(message, "ham"), ".Junk", "", f"user{number}")
    real_office.put(stamped(unseen["spam"][0], "ham"), ".Junk", "", "ann")
    [refusal] = real_office.retrain().refusals
    assert len(refusal.users) > len(unseen["ham"][::8]) / 2
    assert real_office.label(unseen["spam"][0]) == "spam"


def test_spam_rescued_in_bulk_is_refused(real_office, unseen):
    for message in unseen["spam"][:45]:
        real_office.put(stamped(message, "spam"), "", FILED, "eve")
    assert [(each.users, each.label) for each in real_office.retrain().refusals] == [
        (["eve"], "ham")
    ]


def test_a_users_lessons_can_be_listed_and_forgotten_after_the_mail_is_gone(office):
    site, today = office.site, time.strftime("%F")
    report_spam(office, 2)
    office.retrain(days_later=-3)
    before = office.model().id
    gone, _ = report_spam(office, 2, first=2000)
    office.retrain(days_later=3)
    listed = site.run("lessons", "--user", "ann", "--since", today, "--label", "spam", "--json")
    assert list(json.loads(listed.stdout).values()) == [
        today,
        "ann",
        "spam",
        "reported",
        "active",
        2,
    ]
    gone.unlink()
    assert site.json("forget", "--user", "ann", "--since", today)["forgotten"] == 2
    office.retrain()
    office.retrain(bootstrap=True)
    assert office.model().id == before
    assert "has no user anne" in site.run("forget", "--user", "anne", exits=(2,)).stderr


def test_rollback_steps_back_exactly_and_the_next_run_leaves_it(office):
    models = [office.model().id]
    path = office.put(stamped(NEW, "ham"), ".Junk")
    office.retrain()
    models.append(office.model().id)
    office.move(path, "")
    report_spam(office, 3)
    office.retrain()
    for model in reversed(models):
        assert office.site.json("rollback")["model"] == model
        office.retrain()
        assert office.model().id == model
    report_spam(office, 1, first=5000)
    office.retrain()
    assert models[0] in office.site.run("rollback", "--list").stdout
    assert office.site.json("rollback", "--to", models[0])["exact"]


def test_status_shows_corrections_and_what_rejecting_would_have_bounced(office):
    for number, score in enumerate((6.0, 11.0, 17.5)):
        message = stamped(samples.message("tricky", number), "spam", score)
        for user in ("ann", "bob"):
            office.put(message, "", FILED, user)
    report_spam(office, 2)
    office.site.configure(thresholds={"reject": 17})
    office.retrain()
    status = office.site.json("status")
    assert (status["rescued"], status["reported"]) == (3, 2)
    assert status["would_bounce"] == {"8": 2, "10": 2, "12": 1, "15": 1, "17": 1, "20": 0}
    assert "rescued 3 flagged messages and reported 2" in office.site.run("status").stdout


def test_a_dry_run_says_what_and_why_and_changes_nothing(office):
    path = office.put(stamped(NEW, "ham"), ".Junk")
    spooled = office.report("rescue", stamped(samples.message("tricky", 7), "spam"), "INBOX")
    shown = office.site.run("retrain", "--dry-run", "--maildir", office.root / "ann").stdout
    assert ["ann", "spam", "reported", "active", f".Junk/cur/{path.name}"] in map(
        str.split, shown.splitlines()
    )
    assert spooled.exists()
    assert office.lessons() == (250, 250)
    assert office.site.json("retrain")["votes"] == {"ham": 1, "spam": 1}


@pytest.mark.parametrize("ending", ["moving back", "waiting"])
def test_a_refused_user_is_not_barred_for_ever(real_office, unseen, ending):
    office = real_office
    paths = [office.put(stamped(m, "ham"), ".Junk", "", "eve") for m in unseen["ham"][::8]]
    assert office.retrain().refusals
    for path in paths if ending == "moving back" else ():
        office.move(path, "")
    office.put(stamped(unseen["spam"][0], "ham"), ".Junk", "", "eve")
    office.retrain(days_later=31 if ending == "waiting" else 1)
    assert office.label(unseen["spam"][0]) == "spam"
    assert bool(office.votes(states=["refused"])) == (ending == "waiting")


def test_rollback_leaves_held_votes_and_fails_if_it_cannot_reach_the_run(office):
    office.configure(daily_cap=2)
    report_spam(office, 3, "bob", first=2000)
    report_spam(office, 1)
    office.retrain()
    later = office.model().id
    assert office.site.json("rollback")["withdrawn"] == 1
    assert len(office.votes(states=["held"])) == 3
    assert "lacks" in office.site.run("rollback", "--to", later, exits=(2,)).stdout


def test_mistakes_on_the_command_line_are_named(office):
    run = office.site.run
    for command in ("release", "lessons"):
        assert "has no user nosuch" in run(command, "--user", "nosuch", exits=(2,)).stderr
    assert "ISO date" in run("lessons", "--since", "yesterday", exits=(2,)).stderr
    assert "spam" in run("lessons", "--since", "2020-03-01T14:30+01:00").stdout
    assert "in quotes" in run("retrain", "--maildir", "ann", "bob", exits=(2,)).stderr
