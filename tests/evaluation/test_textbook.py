"""The published figures of the textbook models. LDA takes too long for a test."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.naive_bayes import MultinomialNB

from nbmilter.evaluation.corpus import Numbers
from nbmilter.evaluation.models.base import CannotFit, Options
from nbmilter.evaluation.tables import read_table
from nbmilter.evaluation.textbook.multinomial import Textbook
from nbmilter.evaluation.textbook.pareto import BernoulliPareto
from nbmilter.evaluation.textbook.scikit import Scikit, estimator

HAM = ["dear " * 8 + "friend " * 5 + "lunch " * 3 + "money", *[""] * 7]
SPAM = ["dear dear friend" + " money" * 4, *[""] * 3]


def taught(ham, spam, question, **options):
    """A model whose last text is the question."""
    model = Textbook([*ham, *spam, question], Options(**options))
    positions = np.arange(len(ham) + len(spam))
    model.train(positions, positions >= len(ham))
    return model


def joint(question, **options):
    return np.exp(taught(HAM, SPAM, question, **options).log_joint(-1))


def compare_on_sms(site, folder, models, *options):
    pair = "--table", folder / "train.csv", "--test", folder / "test.csv"
    result = site.json("evaluate", *pair, *options, *(f"--model={name}" for name in models))
    return {row["model"]: row for row in result["models"]}


def test_sms_80_20(site, shared):
    published = {
        "textbook": [964, 1, 13, 136, 98.74],
        "complement": [947, 18, 11, 138, 97.40],
        "gaussian": [876, 89, 13, 136, 90.84],
    }
    rows = compare_on_sms(site, shared / "sms/80-20", published)
    for name, row in rows.items():
        assert [*row["confusion"].values(), round(row["accuracy"], 2)] == published[name]
    figures = [round(rows["textbook"][name], 2) for name in ("precision", "recall", "f1")]
    assert figures == [99.27, 91.28, 95.10]


def test_sms_80_20_counts_and_joint_probabilities(shared):
    corpus = read_table(shared / "sms/80-20/train.csv")
    texts = np.array(corpus.content.texts, dtype=object)
    question = "you won a prize claim it now by sending credit card details"
    model = taught(texts[~corpus.is_spam], texts[corpus.is_spam], question)
    assert [model.vocabulary, *model.totals] == [8385, 53977, 14037]
    assert [f"{p:.4e}" for p in np.exp(model.log_joint(-1))] == ["1.8782e-41", "2.3209e-35"]


def test_sms_70_30(site, shared):
    published = {"textbook": 98.74, "logistic": 96.23, "neighbours": 90.79, "gaussian": 87.50}
    options = "--words=scikit-learn", "--stop-words=english", "--tfidf"
    rows = compare_on_sms(site, shared / "sms/70-30", [*published, "qda"], *options)
    assert "covariance" in rows.pop("qda")["cannot_fit"]
    assert {name: round(row["accuracy"], 2) for name, row in rows.items()} == published


def test_spambase(site, shared, tmp_path):
    path = shared / "spambase/spambase.data"
    corpus = read_table(path)
    model = BernoulliPareto(corpus.content, Options())
    model.train(np.arange(4601), corpus.is_spam)
    assert model.bernoulli_columns.tolist() == [*range(54)]
    assert model.bernoulli[:, [15, 51]].T.round(4).tolist() == [[0.0904, 0.5455], [0.2679, 0.8334]]
    report = tmp_path / "report.html"
    result = site.json("evaluate", "--table", path, "--folds", 10, "--report", report)
    assert result["accuracy"] == pytest.approx(89.0, abs=0.3)
    assert "Bernoulli parameters" in report.read_text()


def test_the_pareto_density():
    model = BernoulliPareto(Numbers(np.exp([[1.0], [0.5], [2.0]]), ["x"]), Options())
    model.train(np.array([0, 1]), np.array([False, True]))
    assert model.theta.ravel() == pytest.approx([1, 2])
    assert model.score(np.array([2])) == pytest.approx(np.log(2 * np.e**-6 / np.e**-4))


def test_dear_friend():
    assert joint("dear friend", alpha=0).round(2).tolist() == [0.09, 0.01]
    assert joint("friend dear", alpha=0) == pytest.approx(joint("dear friend", alpha=0))


def test_smoothing_rescues_a_word_never_seen_in_spam():
    question = "lunch money money money money"
    assert joint(question, alpha=0)[1] == 0
    assert joint(question, alpha=1).argmax() == 1


def test_unknown_words_and_stop_words_leave_the_prior():
    assert joint("zebra") == pytest.approx([8 / 12, 4 / 12])
    assert joint("dear", prior=0.9, stop_words={"dear"}) == pytest.approx([0.1, 0.9])


def test_a_tie_is_not_flagged():
    model = taught(["lunch"], ["money"], "lunch money")
    scores = model.score(np.array([2]))
    assert [*scores, *model.flags(scores, model.threshold)] == [0, False]


def test_fruit():
    kinds = {"banana": (50, [40, 35, 45]), "orange": (30, [0, 15, 30]), "other": (20, [10, 15, 5])}
    fruit = np.vstack([np.arange(size)[:, None] < traits for size, traits in kinds.values()])
    names = np.repeat(list(kinds), [size for size, _ in kinds.values()])
    with np.errstate(divide="ignore"):
        model = estimator("categorical", Options(alpha=0)).fit(fruit, names)
    joints = np.exp(model.predict_joint_log_proba([[1, 1, 1]]))
    assert joints[0] == pytest.approx([0.252, 0, 0.01875])


def test_fractions_are_no_categories():
    with pytest.raises(CannotFit, match="whole numbers"):
        Scikit("categorical", Numbers(np.array([[0.5]]), ["x"]), Options())


DOCUMENT = st.lists(st.sampled_from("abcdef"), min_size=1, max_size=8).map(" ".join)
DOCUMENTS = st.lists(DOCUMENT, min_size=1, max_size=6)


@given(DOCUMENTS, DOCUMENTS, DOCUMENT, st.floats(0.01, 5))
def test_it_agrees_with_scikit_learn(ham, spam, question, alpha):
    vocabulary = sorted(set(" ".join(ham + spam).split()))
    counts = [[text.count(word) for word in vocabulary] for text in [*ham, *spam, question]]
    theirs = MultinomialNB(alpha=alpha).fit(counts[:-1], [0] * len(ham) + [1] * len(spam))
    ours = taught(ham, spam, question, alpha=alpha).log_joint(-1)
    assert ours == pytest.approx(theirs.predict_joint_log_proba(counts[-1:])[0])


@given(DOCUMENTS, DOCUMENTS, DOCUMENT)
def test_online_scores_a_message_by_those_before_it(ham, spam, question):
    model = taught(ham, spam, question)
    expected = model.score(np.array([-1]))[0]
    assert model.online(np.arange(len(ham + spam) + 1) >= len(ham))[-1] == pytest.approx(expected)
