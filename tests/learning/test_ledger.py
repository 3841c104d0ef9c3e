"""Whatever users and the administrator do, the model is exactly the sum of the ledger."""

import contextlib
import tempfile

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from nbmilter.classifier.bayes import Counts
from nbmilter.classifier.example import of_mail
from nbmilter.errors import Error
from nbmilter.labels import ADMINISTRATOR, Label
from nbmilter.learning.rollback import roll_back
from nbmilter.learning.training import training
from nbmilter.mail.stored import gather
from nbmilter.store import database
from nbmilter.store.ledger import Ledger
from nbmilter.store.selection import Selection
from nbmilter.store.votes import Vote, decide
from tests import samples
from tests.command import Site
from tests.learning.office import FILED, Office, digest, stamped

MAIL = [*samples.ham(3), *samples.spam(3)]
USERS = ["ann", "bob"]

messages, users = st.sampled_from(range(len(MAIL))), st.sampled_from(USERS)
moves = st.tuples(users, messages, st.sampled_from(["", ".Junk", ".Trash"]))
steps = st.one_of(
    st.tuples(st.just("move"), st.lists(moves, min_size=1, max_size=6), st.sampled_from([0, 1, 9])),
    st.tuples(st.just("learn"), messages, st.sampled_from(Label)),
    st.tuples(st.just("forget"), messages),
    st.tuples(st.sampled_from(["forget user", "release"]), users),
    st.tuples(st.just("rollback")),
)


def play(office, paths, step):
    if step[0] == "move":
        for user, number, folder in step[1]:
            paths[user, number] = office.move(paths[user, number], folder)
        office.retrain(days_later=step[2])
        return
    with training(office.site.settings, step[0]) as trainer:
        match step:
            case "learn", number, label:
                vote = Vote(ADMINISTRATOR, label, "learn", office.now)
                trainer.cast([(of_mail(gather([MAIL[number]], "")), vote)])
            case "forget", number:
                trainer.forget([digest(MAIL[number])])
            case "forget user", user:
                trainer.withdraw(Selection(user))
            case "release", user:
                trainer.release(Selection(user))
            case ("rollback",):
                with contextlib.suppress(Error):
                    roll_back(trainer)


@settings(max_examples=10)
@given(st.lists(steps, min_size=4, max_size=12))
def test_any_sequence_leaves_the_counts_of_a_rebuild(new_database, sequence):
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder, database=new_database(), minimum_lessons={"tag": 1, "reject": 1})
        keep = {"days": 7, "at_least": 1, "at_most": 2}
        office = Office(site, daily_cap=2, sender_cap=2, keep=keep)
        paths = {
            (user, number): office.put(
                stamped(message, "spam" if number % 2 else "ham"),
                ".Trash",
                FILED * (number % 2),
                user,
                -60,
            )
            for user in USERS
            for number, message in enumerate(MAIL)
        }
        for step in [("learn", 0, Label.HAM), ("learn", 5, Label.SPAM), *sequence]:
            play(office, paths, step)

        with database.reading(site.settings) as connection:
            ledger, digests = Ledger(connection), [digest(message) for message in MAIL]
            lessons, votes = ledger.lessons(digests), ledger.votes(digests)
        decided = {each: label for each in digests if (label := decide(votes[each]))}
        assert {each: lesson.label for each, lesson in lessons.items()} == decided
        rebuilt, published = Counts(), office.model().counts
        for lesson in lessons.values():
            rebuilt.add(lesson)
        assert np.array_equal(published.table, rebuilt.table)
        assert (published.totals, published.lessons) == (rebuilt.totals, rebuilt.lessons)
