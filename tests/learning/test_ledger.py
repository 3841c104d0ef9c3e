"""The model is a function of the votes, whatever users and the administrator do."""

import tempfile
from contextlib import closing
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from nbmilter.classifier.example import of_mail
from nbmilter.labels import ADMINISTRATOR, Label
from nbmilter.learning.pending import PendingVotes
from nbmilter.learning.recording import rebuild, recording
from nbmilter.mail.stored import gather
from nbmilter.store.votes import Act, Reason, Vote
from tests import samples
from tests.command import Site
from tests.learning.office import FILED, Office, stamped
from tests.learning.test_settled import received

MAIL = [*samples.ham(3), *samples.spam(3)]
USERS = ["ann", "bob"]

messages, users = st.sampled_from(range(len(MAIL))), st.sampled_from(USERS)
moves = st.tuples(users, messages, st.sampled_from(["", ".Junk", ".Trash"]))
steps = st.one_of(
    st.tuples(st.just("move"), st.lists(moves, min_size=1, max_size=6), st.sampled_from([0, 9])),
    st.tuples(st.just("learn"), messages, st.sampled_from(Label)),
    st.tuples(st.just("act"), st.sampled_from(Act), users),
    st.tuples(st.just("undo"), st.integers(1, 9)),
)


def learn(site, labelled):
    with (
        recording(site.settings, "learn") as recorder,
        closing(PendingVotes(site.state)) as pending,
    ):
        for label, message in labelled:
            found = of_mail(gather([message], ""))
            pending.add(Vote(ADMINISTRATOR, Label(label), Reason.LEARN, found.copy, None, 0), found)
        recorder.cast(pending)
    return recorder.run


def play(office, paths, step):
    match step:
        case "move", moved, days:
            for user, number, folder in moved:
                paths[user, number] = office.move(paths[user, number], folder)
            office.retrain(days_later=days)
        case "learn", number, label:
            learn(office.site, [(label, MAIL[number])])
        case "act", act, user:
            with recording(office.site.settings, act) as recorder:
                recorder.act(act, [vote for vote in recorder.votes if vote.voter == user])
        case "undo", run:
            with recording(office.site.settings, "rollback") as recorder:
                recorder.undo(*[min(run, recorder.previous.id)] * 2)


@settings(max_examples=8)
@given(st.lists(steps, min_size=3, max_size=8), st.randoms())
def test_any_earlier_model_can_be_had_again(new_database, sequence, chance):
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder, database=new_database())
        office = Office(site)
        paths = {
            (user, number): office.put(
                stamped(message, "spam" if number % 2 else "ham"),
                ".Trash",
                "S" + FILED * (number % 2),
                user,
            )
            for user in USERS
            for number, message in enumerate(MAIL)
        }
        learn(site, [("ham", MAIL[0]), ("spam", MAIL[5])])
        for step in sequence:
            play(office, paths, step)
        assert office.model().id == rebuild(site.settings).model
        with recording(site.settings, "rollback") as recorder:
            target = chance.choice(recorder.ledger.runs())
            recorder.undo(target.id + 1, recorder.previous.id)
        assert office.model().id == target.model


LABELLED = [("ham", m) for m in samples.ham(12)] + [("spam", m) for m in samples.spam(12)]
COPIES = [(label, received(message, 2_000_000_000)) for label, message in LABELLED[::4]]


@settings(max_examples=8)
@given(
    st.permutations(LABELLED + COPIES),
    st.sets(st.integers(1, 29), max_size=3),
    st.sampled_from([8, 99]),
)
def test_the_same_mail_gives_the_same_model_in_any_order_and_any_number_of_commands(
    mail, cuts, at_most
):
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        at_once, by_parts = (Site(x, retrain={"keep": {"at_most": at_most}}) for x in (one, other))
        for start, end in pairwise([0, *sorted(cuts), len(mail)]):
            last = learn(by_parts, mail[start:end])
        assert last.model == learn(at_once, LABELLED).model


def test_mailboxes_give_the_same_model_in_one_night_as_in_several(tmp_path_factory):
    def model(nights):
        office = Office(Site(tmp_path_factory.mktemp("site")))
        for night in range(nights):
            for number in range(night, 120, nights):
                user = f"user{number % 5}"
                office.put(samples.message("spam", number), ".Junk", "S", user, days_old=9)
                office.put(samples.message("ham", number), "", "S", user, days_old=9)
            office.retrain()
        return office.model().id

    assert model(nights=1) == model(nights=3)
