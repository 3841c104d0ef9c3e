"""The model on the public corpus. The bounds are well inside the goals, to catch a slide early."""

import shutil

import pytest

from benchmarks.mail import TAUGHT, read_corpus
from nbmilter.config.settings import Settings
from nbmilter.filter.scanner import Scanner
from nbmilter.store import model_file
from tests import tricks
from tests.learning.office import stamped


def test_online(site, corpus_index):
    scores = site.folder / "scores"
    found = site.json("evaluate", "--index", corpus_index, "--skip", 1000, "--scores", scores)
    assert found["one_minus_roca"] <= 0.03
    assert found["confusion"]["ham_flagged"] <= 3
    assert found["recall"] >= 90
    rows = [line.split() for line in scores.read_text().splitlines()[1000:]]
    ham, spam = ([float(row[1]) for row in rows if row[0] == label] for label in ("ham", "spam"))
    assert max(ham) < 15
    assert sum(score >= 15 for score in spam) >= len(spam) / 3


@pytest.mark.parametrize("seed", [0, 1])
def test_online_with_wrong_labels(site, corpus_index, seed):
    options = ("--skip", 1000, "--noise", 0.03, "--seed", seed)
    assert site.json("evaluate", "--index", corpus_index, *options)["one_minus_roca"] <= 0.06


def test_spam_that_is_older_than_all_the_ham_is_still_learned(site, corpus):
    first = {label: [p for own, p in corpus if own == label][:250] for label in ("ham", "spam")}
    site.run("learn", *(f"--{label}={path}" for label, paths in first.items() for path in paths))
    for label, paths in first.items():
        assert [each["verdict"] for each in site.check(*paths)].count(label) >= 240


@pytest.fixture(scope="module")
def caught(trained_state, corpus_index):
    scanner, corpus = Scanner(Settings(), model_file.load(trained_state)), read_corpus(corpus_index)
    return lambda trick: tricks.caught(scanner, corpus, TAUGHT, trick)


@pytest.mark.parametrize("trick", tricks.PADDING)
def test_padding_costs_at_most_ten_points(caught, trick):
    assert caught(trick) >= caught(None) - 10


def test_a_rescue_puts_right_what_the_headers_alone_flagged(site, trained_state, corpus_index):
    shutil.copytree(trained_state, site.state)
    padded = tricks.dressed(read_corpus(corpus_index), TAUGHT, tricks.innocent_words_first)[:20]
    folder = site.save(padded)
    scores = [each["score"] for each in site.check(folder)]
    worst = scores.index(max(scores))
    assert site.json("explain", folder / f"{worst:06}.eml")["fields"]["limit on the body"] > 5
    site.learn(ham=[stamped(padded[worst], "spam")])
    assert site.check(folder)[worst]["verdict"] == "ham"
