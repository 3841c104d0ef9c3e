import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbmilter.classifier.bayes import Counts
from nbmilter.classifier.features import FIELD_SHIFT, Field
from nbmilter.classifier.fit import teach
from nbmilter.labels import Label

FEATURE = st.tuples(st.sampled_from(Field), st.integers(0, 40))
FEATURES = st.sets(FEATURE.map(lambda pair: pair[0] << FIELD_SHIFT | pair[1] << 6), min_size=1).map(
    lambda found: np.array(sorted(found), np.uint32)
)
LESSONS = st.lists(st.tuples(st.sampled_from(Label), FEATURES), min_size=1, max_size=8)


@settings(max_examples=30)
@given(LESSONS, st.randoms())
def test_taking_lessons_out_in_any_order_leaves_nothing(lessons, chance):
    counts = Counts()
    taught = [(*lesson, teach(counts, *lesson)) for lesson in lessons]
    for label, features, weight in chance.sample(taught, len(taught)):
        counts.add(label, features, -weight)
    assert not counts.table.any()
    assert set(counts.totals.values()) == {0}


@settings(max_examples=30)
@given(LESSONS, FEATURES)
def test_the_shares_add_up_to_the_margin(lessons, features):
    counts = Counts()
    for lesson in lessons:
        teach(counts, *lesson)
    assert counts.shares(features).sum() == pytest.approx(
        sum(counts.field_margins(features)), abs=1e-4
    )
