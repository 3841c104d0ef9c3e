import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbmilter.errors import Error
from nbmilter.evaluation import protocols

LABELS = np.arange(1000) % 4 == 0


@settings(derandomize=True, deadline=None)
@given(st.integers(2, 40), st.integers(2, 40), st.integers(2, 4), st.integers(0, 99))
def test_folds_hold_out_each_message_once_and_share_the_labels(ham, spam, count, seed):
    is_spam = np.arange(ham + spam) < spam
    rounds = protocols.folds(is_spam, count, seed).rounds
    assert sorted(np.concatenate([each.test for each in rounds])) == [*range(ham + spam)]
    for each in rounds:
        assert each.train.tolist() == [i for i in range(ham + spam) if i not in each.test]
        assert abs(is_spam[each.test].sum() - spam / count) < 1


def test_a_split_is_stratified_and_seeded():
    first, again, other = (protocols.split(LABELS, 0.2, seed).rounds[0] for seed in (1, 1, 2))
    assert np.bincount(LABELS[first.test]).tolist() == [150, 50]
    assert first.test.tolist() == again.test.tolist() != other.test.tolist()


def test_noise_flips_exactly_its_share_and_is_seeded():
    first, again, other = (protocols.with_noise(LABELS, 0.03, seed) for seed in (1, 1, 2))
    assert (first != LABELS).sum() == 30
    assert first.tolist() == again.tolist() != other.tolist()


def test_too_few_messages_are_refused():
    with pytest.raises(Error, match="too few messages"):
        protocols.split(LABELS[:3], 0.1, seed=0)
    with pytest.raises(Error, match="both ham and spam"):
        protocols.pair(LABELS, training=1)
    with pytest.raises(Error, match="ask for fewer"):
        protocols.folds(LABELS, 1001, seed=0)
