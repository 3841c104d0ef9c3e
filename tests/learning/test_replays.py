"""The public corpus, replayed through users' mailboxes."""

from statistics import mean

from tests.command import Site
from tests.learning import replay
from tests.learning.office import Office

DAYS = 40


def test_one_user_who_junks_1000_good_messages_does_not_hurt_the_others(corpus, tmp_path):
    def run(dragged_a_day):
        folder = tmp_path / str(dragged_a_day)
        folder.mkdir()
        return replay.with_a_careless_user(Office(Site(folder)), mail, DAYS, dragged_a_day)

    mail = replay.letters(corpus)
    calm = run(0)
    assert calm.held == {}
    for dragged_a_day in (1000, 1000 // DAYS):
        result = run(dragged_a_day)
        assert result.held.keys() == {replay.CARELESS}
        assert (result.ham_flagged - calm.ham_flagged) / calm.ham <= 0.001


def test_three_years_of_spam_reports_leave_the_model_balanced(corpus, tmp_path_factory):
    """A shuffle flags only a message or two, so the years are compared over several."""
    mail, first_year, last_year = replay.letters(corpus), [], []
    for seed in range(3):
        office = Office(Site(tmp_path_factory.mktemp("years")))
        months = list(replay.three_years(office, mail, seed))
        assert all(0.85 <= ham / spam <= 1.15 and spam <= 850 for (ham, spam), _, _ in months)
        first_year += [month.ham_flagged for month in months[:12]]
        last_year += [month.ham_flagged for month in months[-12:]]
    assert mean(last_year) <= mean(first_year)
