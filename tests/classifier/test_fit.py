import numpy as np
import pytest
from msgspec.structs import replace

from nbmilter.classifier.bayes import FULL_WEIGHT
from nbmilter.classifier.calibration import AIM, calibrate
from nbmilter.classifier.example import of_mail
from nbmilter.classifier.features import FIELD_SHIFT
from nbmilter.classifier.fit import Lesson, fit, teach
from nbmilter.labels import Label
from tests import samples
from tests.mail.reading import gather


def in_fields(margins):
    return np.outer(margins, np.full(10, 0.1))


def features(message):
    return of_mail(gather(message)).features


def fitted(*batches):
    """Each batch is a label, messages, and the number of fields that they were read with."""
    lessons, known = [], {}
    for label, messages, fields in batches:
        for example in map(of_mail, map(gather, messages)):
            lessons.append(Lesson(replace(example.copy, fields=fields), label))
            known[example.copy.key] = example.features[example.features >> FIELD_SHIFT < fields]
    return fit(lessons, lambda keys: map(known.get, keys))


def trained(count, fields=10):
    return (Label.HAM, samples.ham(count), fields), (Label.SPAM, samples.spam(count), fields)


def test_a_lesson_weighs_what_it_has_to_teach():
    counts = fitted(*trained(150)).counts
    easy = min(map(features, samples.ham(20)), key=lambda each: sum(counts.field_margins(each)))
    assert teach(counts, Label.HAM, easy) == 0
    assert teach(counts, Label.SPAM, easy) == FULL_WEIGHT // 50
    assert teach(counts, Label.HAM, features(b"Subject: Gutters\n\nMoss cleared")) > FULL_WEIGHT / 2


def test_fields_that_old_lessons_lack_have_no_say_until_most_lessons_have_them():
    reports = (Label.SPAM, samples.spam(25, first=1000), 10)
    assert fitted(*trained(100, fields=7), reports).counts.field_weights[7:] == [0, 0, 0]
    assert all(fitted(*trained(100), (Label.HAM, samples.ham(9, 1000), 7)).counts.field_weights)


@pytest.mark.parametrize("wrong_labels", [0, 0.03])
@pytest.mark.parametrize("shift", [0, 4])
def test_the_threshold_meets_the_aim_and_wrong_labels_hardly_move_it(wrong_labels, shift):
    chance = np.random.default_rng(1)

    def margins(centre, count):
        return chance.logistic(centre + shift, 1.2, count)

    wrong = int(1500 * wrong_labels)
    ham = np.concatenate([margins(-5, 1500 - wrong), margins(8, wrong)])
    spam = np.concatenate([margins(8, 1500 - wrong), margins(-5, wrong)])
    threshold = calibrate(in_fields(ham), in_fields(spam), (5000, 5000), ham_origins=100).threshold
    assert (margins(-5, 200_000) >= threshold).mean() <= AIM
    assert (margins(8, 10_000) < threshold).mean() < 0.1


def test_the_threshold_is_higher_while_the_ham_is_scarce_or_from_few_places():
    chance = np.random.default_rng(1)

    def calibrated(lessons, origins):
        return calibrate(
            in_fields(chance.normal(-9, 3, lessons)),
            in_fields(chance.normal(7, 4, 1500)),
            (1, 1),
            origins,
        )

    grown = calibrated(1500, 100)
    assert calibrated(30, 100).threshold > grown.threshold + 1
    assert calibrated(1500, 10).threshold > grown.threshold + 1
    assert grown.probability(-10) < 0.01 < 0.9 < grown.probability(5) < grown.probability(15)
