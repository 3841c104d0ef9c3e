"""Whose word counts: preferences, the harm check, and the bound on lessons."""

import random

import pytest

from benchmarks.mail import read_corpus
from nbmilter.learning.policy import Status
from nbmilter.store import database
from nbmilter.store.ledger import Ledger
from tests import samples
from tests.command import Site
from tests.learning import sabotage
from tests.learning.office import FILED, stamped
from tests.learning.test_settled import fill, from_strangers
from tests.servers.daemon import Daemon


def newsletters(count, first=0):
    return [samples.message("tricky.raffle", first + number) for number in range(count)]


@pytest.mark.parametrize("junk", [None, FILED, "S" + FILED], ids=["empty", "unread", "read"])
def test_junking_a_sender_whom_the_site_keeps_teaches_nothing_and_blames_nobody(office, junk):
    if junk:
        office.put(stamped(samples.spam(1)[0], "spam"), ".Junk", junk, "bob")
    for message in newsletters(3):
        office.put(stamped(message, "ham"), "", "S", "bob", days_old=5)
    office.retrain()
    model = office.model().id
    for message in newsletters(30):
        office.put(stamped(message, "ham"), ".Junk", "S")
    office.retrain()
    assert office.model().id == model
    office.put(stamped(samples.message("tricky.sales_pitch", 1), "ham"), ".Junk")
    office.site.run("retrain")
    assert office.statuses("ann") == {"preference": 30, "active": 1}


def test_one_user_cannot_cancel_what_the_others_merely_read(new_office):
    fill(new_office, ham=0)
    new_office.put(stamped(samples.spam(1)[0], "spam"), ".Junk", FILED, "bob")
    for message in samples.ham(120):
        new_office.put(message, "", "S", "bob", days_old=5)
    for message in samples.ham(120, first=1000):
        new_office.put(message, ".Junk", "S", "eve")
    new_office.retrain()
    assert new_office.lessons() == (120, 120)


def test_a_sender_whom_more_users_junk_than_keep_is_a_spammer(office):
    fill(office, ham=0, spam=1, user="bob")
    for message in newsletters(2):
        office.put(stamped(message, "ham"), "", "S", "bob", days_old=5)
    for number, message in enumerate(newsletters(3, first=10)):
        office.put(stamped(message, "ham"), ".Junk", "S", f"user{number}")
    office.retrain()
    assert office.labels(newsletters(3, first=10)) == ["spam"] * 3


def test_spam_in_an_inbox_that_was_taught_as_ham_can_be_reported(office):
    overlooked = samples.spam(30, first=1000)
    office.site.learn(ham=overlooked)
    for message in overlooked:
        office.put(message, ".Junk", "S")
    office.retrain()
    assert office.lessons() == (250, 280)


def test_much_answering_on_a_list_does_not_keep_a_rescue_from_teaching(office):
    listed = [
        b"List-Id: <rowers.example.net>\n" + m for m in samples.ham(40, 1000) + newsletters(1)
    ]
    for message in listed[:-1]:
        office.put(stamped(message, "ham"), "", "RS")
    office.retrain()
    office.put(stamped(listed[-1], "spam"), "", FILED)
    office.retrain()
    assert office.lessons() == (291, 250)


def test_a_site_with_one_user_learns_all_that_they_teach(new_office):
    fill(new_office)
    for message in from_strangers(samples.ham(200, first=1000)):
        new_office.put(stamped(message, "ham"), ".Junk", "S")
    new_office.retrain()
    assert new_office.lessons() == (120, 320)


def test_held_votes_need_nobody_but_can_be_released_or_discarded(office):
    site, before = office.site, office.model().id
    wrong = [office.put(stamped(m, "spam"), "", FILED, "eve") for m in samples.spam(40, 1000)]
    done = site.run("retrain")
    assert (done.stdout + done.stderr, office.model().id) == ("", before)
    assert site.json("status")["held"] == site.json("lessons", "--held")["votes"] == 40
    with Daemon(site, workers=1) as daemon:
        assert daemon.metric("nbmilter_held_votes") == 40
    assert site.json("release", "--user", "Eve")["released"] == 40
    assert office.lessons() == (290, 250)
    site.run("rollback")
    for path in wrong[:10]:
        office.move(path, ".Junk")
    office.retrain()
    assert office.lessons() == (250, 260)
    assert site.json("forget", "--user", "eve", "--held")["votes_withdrawn"] == 30
    assert site.json("status")["held"] == 0


def test_keeping_spam_does_not_turn_the_others_reports_into_preferences(new_office):
    fill(new_office)
    fill(new_office, ham=0, spam=1, user="eve")
    for message in samples.spam(200, first=1000):
        new_office.put(message, "", "RS", "eve")
    new_office.site.learn(samples.ham(30, first=2000), samples.spam(30, first=2000))
    new_office.retrain()
    assert new_office.statuses("ann") == {"active": 240}


@pytest.fixture(scope="module")
def real_mail(corpus_index):
    return read_corpus(corpus_index)


@pytest.mark.parametrize("way", sabotage.WAYS)
def test_one_user_who_files_1000_messages_wrongly_does_not_hurt_the_others(
    new_office, real_mail, way
):
    label = sabotage.WAYS[way][0]
    own, wrong, rest = sabotage.split(real_mail, label, each=300)
    wrong[::2] = sabotage.disguised(wrong[::2], [x for kind, x in own if kind != label])
    later = sabotage.unseen(rest[::2])
    sabotage.fill(new_office, own)
    new_office.retrain()
    calm = sabotage.errors(new_office, later)
    for uploads in wrong[:50], wrong[50:]:
        sabotage.upload(new_office, way, uploads)
        held = [each.vote for each in new_office.retrain().cast if each.status == "held"]
        assert {vote.voter for vote in held} <= {sabotage.SABOTEUR}
        assert sabotage.errors(new_office, later).are_within_bounds_of(calm)


def test_two_users_outvote_one_who_inverts_both_labels(new_office, corpus_index):
    own, spam, rest = sabotage.split(read_corpus(corpus_index), "spam", 120)
    for number, (label, message) in enumerate(own):
        new_office.put(message, ".Junk" if label == "spam" else "", "S", f"u{number % 2}", 9)
    sabotage.upload(new_office, "spam as read", spam[:300])
    sabotage.upload(new_office, "ham as Junk", [message for _, message in rest[:300]])
    new_office.retrain()
    assert {vote.voter for vote in new_office.selection().having(Status.HELD)} == {
        sabotage.SABOTEUR
    }


def test_a_correction_changes_the_verdict_on_another_copy(new_office, real_mail):
    sabotage.fill(new_office, real_mail[1500:2100])
    new_office.retrain()
    later = random.Random(1).sample(real_mail[2100:], 1200)
    wrong = [x for x in later if any(sabotage.errors(new_office, sabotage.unseen([x])))]
    for number, (label, message) in enumerate(wrong):
        said, folder, flags = ("ham", ".Junk", "S") if label == "spam" else ("spam", "", FILED)
        new_office.put(stamped(message, said), folder, flags, f"corrector{number}")
    new_office.retrain()
    taught = new_office.labels([message for _, message in wrong])
    hop = b"Received: from relay.example.net by mx.example.org\n"
    copies = [
        (label, hop + m) for (label, m), own in zip(wrong, taught, strict=True) if own == label
    ]
    assert len(copies) > 30
    assert sabotage.errors(new_office, sabotage.unseen(copies)) == (0, 0)


def test_lessons_past_the_bound_give_the_model_of_the_rest_taught_afresh(office, tmp_path_factory):
    office.configure(keep={"at_most": 100})
    office.retrain()
    ham, spam = samples.ham(250), samples.spam(250)
    staying = [[m for m, own in zip(x, office.labels(x), strict=True) if own] for x in (ham, spam)]
    afresh = Site(tmp_path_factory.mktemp("afresh"))
    afresh.learn(*staying)
    assert office.lessons() == (100, 100)
    assert office.model().id == afresh.json("status")["model"]


def test_a_large_learn_says_what_is_unused_and_loses_none_of_it(office):
    before = office.model().id
    office.configure(keep={"at_most": 100})
    said = office.site.run("learn", "--spam", "-", stdin=samples.message("spam", 1)).stderr
    assert "300 of yours stay in the ledger unused" in said
    office.retrain(days_later=5000)
    office.configure(keep={"at_most": 250})
    office.retrain()
    assert office.model().id == before


def test_a_flood_displaces_only_its_authors_votes_and_the_ledger_stays_bounded(new_office):
    office = new_office
    office.configure(keep={"at_most": 100})
    fill(office, ham=40, spam=40)
    for night in range(2):
        fill(office, ham=0, spam=300, user="eve", first=1000 + 300 * night)
        office.retrain()
    assert office.statuses("ann") == {"active": 80}
    assert office.statuses("eve") == {"active": 60, "surplus": 50}
    with database.reading(office.site.settings) as connection:
        stored = connection.exec_driver_sql("SELECT count(*) FROM features").scalar()
        assert stored == len(Ledger(connection).votes())


def test_users_who_all_get_the_same_mail_do_not_dispute_each_other(new_office):
    for user in ("ann", "bob", "cat"):
        fill(new_office, ham=50, spam=50, user=user)
    new_office.retrain()
    assert new_office.lessons() == (50, 50)


def test_a_lone_user_can_turn_against_a_sender(new_office):
    fill(new_office)
    for message in newsletters(2):
        new_office.put(message, "", "S", days_old=5)
    for message in newsletters(3, first=10):
        new_office.put(stamped(message, "ham"), ".Junk", "S")
    new_office.retrain()
    assert new_office.lessons() == (122, 123)
