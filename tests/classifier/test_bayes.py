import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbmilter.classifier import calibration
from nbmilter.classifier.bayes import HEAVY, LIGHT, UNSURE, Counts
from nbmilter.classifier.features import FIELD_SHIFT, Field, extract
from nbmilter.labels import Label
from tests import samples
from tests.mail.reading import read

FEATURE = st.tuples(st.sampled_from(Field), st.integers(0, 40))
FEATURES = st.sets(FEATURE.map(lambda pair: pair[0] << FIELD_SHIFT | pair[1] << 6), min_size=1).map(
    lambda found: np.array(sorted(found), np.uint32)
)
LESSONS = st.lists(st.tuples(st.sampled_from(Label), FEATURES), min_size=1, max_size=8)


@settings(max_examples=30)
@given(LESSONS, st.randoms())
def test_taking_lessons_out_in_any_order_leaves_nothing(lessons, chance):
    counts = Counts()
    taught = [counts.teach(*lesson) for lesson in lessons]
    for lesson in chance.sample(taught, len(taught)):
        counts.remove(lesson)
    assert not counts.table.any()
    assert set(counts.totals.values()) == set(counts.lessons.values()) == {0}


@settings(max_examples=30)
@given(LESSONS)
def test_the_shares_and_the_margin_without_a_lesson_agree_with_the_margin(lessons):
    counts = Counts()
    first, *_ = [counts.teach(*lesson) for lesson in lessons]
    assert counts.shares(first.features).sum() == pytest.approx(
        counts.margin(first.features), abs=1e-4
    )
    without = counts.margin_without(first)
    counts.remove(first)
    assert without == counts.margin(first.features)


def taught(counts, label, messages):
    return [counts.teach(label, extract(read(message))) for message in messages]


def trained(count):
    counts, lessons = Counts(), []
    for ham, spam in zip(samples.ham(count), samples.spam(count), strict=True):
        lessons += taught(counts, Label.HAM, [ham]) + taught(counts, Label.SPAM, [spam])
    return counts, lessons


def test_a_lesson_weighs_what_it_has_to_teach():
    assert {lesson.weight for lesson in taught(Counts(), Label.HAM, samples.ham(30))} == {UNSURE}
    counts, lessons = trained(150)
    assert lessons[2].weight == HEAVY
    assert LIGHT in {lesson.weight for lesson in lessons[-20:]}
    easy = min(lessons, key=lambda lesson: counts.margin(lesson.features))
    assert counts.teach(Label.SPAM, easy.features).weight == UNSURE


def test_the_threshold_is_higher_while_the_model_knows_little():
    young, grown = (calibration.fit(*trained(count)) for count in (3, 150))
    assert young.threshold > grown.threshold + 1
    assert grown.probability(-10) < 0.01 < 0.9 < grown.probability(5) < grown.probability(15)
