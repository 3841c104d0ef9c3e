from tests import samples
from tests.learning.office import stamped

KEEP = {"days": 100, "at_least": 200, "at_most": 260}


def test_the_oldest_lessons_leave_the_model_and_are_not_learned_again(new_office):
    office, first = new_office, samples.spam(250)
    office.configure(keep=KEEP)
    for ham, spam in zip(samples.ham(250), first, strict=True):
        office.put(ham, "", "S", days_old=5)
        office.put(spam, ".Junk")
    office.retrain()
    office.site.learn(spam=samples.spam(30, first=1000))
    assert office.retrain(days_later=1).expired == 20
    assert office.lessons() == (250, 260)
    model = office.model().id
    office.retrain(bootstrap=True)
    assert office.model().id == model


def test_a_quiet_site_stays_trained(office):
    office.configure(keep=KEEP | {"at_least": 1})
    assert office.retrain(days_later=99).expired == 0
    office.retrain(days_later=2)
    assert office.lessons() == (200, 200)
    office.retrain(days_later=5000)
    assert office.lessons() == (200, 200)


def test_old_ham_stays_until_there_is_new_ham_to_replace_it(office):
    office.configure(keep=KEEP, daily_cap=500, sender_cap=500)
    office.now += 101 * 86400
    for message in samples.spam(230, first=1000):
        office.put(stamped(message, "ham"), ".Junk")
    office.retrain()
    assert office.lessons() == (230, 230)


def test_held_votes_are_bounded_too(office):
    office.configure(keep=KEEP)
    for message in samples.spam(300, first=1000):
        office.put(stamped(message, "ham"), ".Junk")
    office.retrain()
    assert len(office.votes(states=["held"])) == 260
    office.retrain(days_later=101)
    assert office.votes(voter="ann") == []


def test_a_flood_of_held_votes_displaces_nobody_elses(office):
    office.configure(keep=KEEP)
    for user, count, first in (("bob", 60, 1000), ("eve", 300, 2000)):
        for message in samples.spam(count, first):
            office.put(stamped(message, "ham"), ".Junk", "", user)
        office.retrain()
    assert [len(office.votes(voter=user, states=["held"])) for user in ("bob", "eve")] == [60, 200]
