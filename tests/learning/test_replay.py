"""A short month at a site with careless users, through `serve` and `retrain`."""

from benchmarks.mail import read_corpus
from benchmarks.replay.filters import Nbmilter
from benchmarks.replay.month import figures, replay


def test_a_site_learns_from_its_mailboxes_alone(corpus_index):
    """A model that stopped learning after its first run would fail on both kinds of error."""
    corpus = read_corpus(corpus_index)[:4600]
    deliveries, failed_nights = replay(corpus, Nbmilter, first=2000, seed=1, days=12)
    found = figures(deliveries)
    assert failed_nights == 0
    assert found.ham_flagged <= 6, found
    assert found.spam_missed <= 14, found
    assert found.one_minus_roca <= 0.25, found
    assert found.unwanted_delivered <= found.unwanted / 10, found
