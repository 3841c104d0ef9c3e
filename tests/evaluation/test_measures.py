import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from nbmilter.evaluation import measures

SCORES = st.lists(st.sampled_from([-np.inf, -2, -1, 0, 0.5, 1, 3, np.inf]), min_size=1, max_size=25)


def run_of(ham, spam):
    return np.arange(len(ham) + len(spam)) >= len(ham), np.array([*ham, *spam], dtype=float)


@settings(derandomize=True, deadline=None)
@given(SCORES, SCORES)
def test_roca_counts_the_misranked_pairs(ham, spam):
    pairs = [(h > s) + (h == s) / 2 for h in ham for s in spam]
    assert measures.one_minus_roca(*run_of(ham, spam)) == pytest.approx(100 * np.mean(pairs))


@settings(derandomize=True, deadline=None)
@given(SCORES, SCORES)
def test_the_area_under_the_curve_of_errors_is_one_minus_roca(ham, spam):
    flagged, missed = measures.roc_curve(*run_of(ham, spam))
    expected = measures.one_minus_roca(*run_of(ham, spam))
    assert -100 * np.trapezoid(missed, flagged) == pytest.approx(expected)


def test_figures_agree_with_scikit_learn():
    random = np.random.default_rng(1)
    is_spam = random.random(500) < 0.3
    scores = (random.normal(size=500) + 2 * is_spam).round(1)
    flagged = scores > 1
    figures = measures.measure(is_spam, scores, flagged, seed=0)
    assert [*vars(figures.confusion).values()] == [*metrics.confusion_matrix(is_spam, flagged).flat]
    for name in "accuracy", "precision", "recall", "f1":
        expected = getattr(metrics, f"{name}_score")(is_spam, flagged)
        assert getattr(figures, name) == pytest.approx(100 * expected)
    assert figures.one_minus_roca == pytest.approx(
        100 - 100 * metrics.roc_auc_score(is_spam, scores)
    )


def test_the_interval_is_that_of_resampling_the_messages_themselves():
    random = np.random.default_rng(2)
    ham, spam = random.normal(0, 1, 300), random.normal(2, 1, 100)
    plain = [
        100 * np.mean(random.choice(ham, 300)[:, None] > random.choice(spam, 100))
        for _ in range(2000)
    ]
    interval = measures.roca_interval(*run_of(ham, spam), seed=0)
    assert interval == pytest.approx(np.percentile(plain, [2.5, 97.5]), rel=0.05)
    assert interval == measures.roca_interval(*run_of(ham, spam), seed=0)


@pytest.mark.parametrize(("ham", "missed"), [(999, 75), (1000, 50), (1999, 50), (2000, 25)])
def test_one_ham_in_a_full_thousand_may_be_lost(ham, missed):
    run = run_of([0] * (ham - 2) + [5, 9], [0, 5, 7, 10])
    assert measures.spam_missed_at_ham_loss(*run) == missed


def test_ham_alone_defines_only_accuracy():
    is_spam, scores = run_of([1, 2], [])
    figures = measures.measure(is_spam, scores, scores > 5, seed=0)
    assert figures.accuracy == 100
    assert {figures.precision, figures.recall, figures.f1, figures.one_minus_roca} == {None}
