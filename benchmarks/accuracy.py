"""Filters the public corpus online beside Bogofilter, and prints the tables of docs/accuracy.md."""

import random
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import mail
from benchmarks.peers import Bogofilter
from nbmilter.evaluation.measures import measure
from nbmilter.filter.scanner import Scanner
from nbmilter.store import model_file
from tests import public_data, tricks
from tests.command import Site

SKIPPED = 1000
CUT = 2000
HEADING = (
    "| Order | Wrong labels | Filter | (1-ROCA)% | 95% interval | Ham flagged | Spam missed |\n"
    "|---|---|---|---|---|---|---|"
)


def main():
    with tempfile.TemporaryDirectory() as folder:
        site, index = Site(folder), mail.unpack_corpus(folder)
        print(HEADING)
        for order, corpus in _orders(public_data.read_index(index)).items():
            for noise in (0, 0.03):
                _compare(site, order, corpus, noise)
        _print_young(folder, mail.read_corpus(index))
        _print_tricks(site, mail.read_corpus(index))


def _orders(arrival):
    shuffled = random.Random(1).sample(arrival, len(arrival))
    dropped = {path for label, path in shuffled if label == "ham"}
    dropped = set(random.Random(2).sample(sorted(dropped), len(dropped) * 4 // 5))
    mostly_spam = [entry for entry in shuffled if entry[1] not in dropped]
    return {"arrival": arrival, "shuffled": shuffled, "shuffled, 70% spam": mostly_spam}


def _compare(site, order, corpus, noise):
    """Both filters are taught the same wrong labels, and judged by the true ones."""
    is_spam, chance = np.array([label == "spam" for label, _ in corpus]), random.Random(3)
    other = {"ham": "spam", "spam": "ham"}
    taught = [(other[label] if chance.random() < noise else label, path) for label, path in corpus]
    with ThreadPoolExecutor() as both:
        runs = {
            "nbmilter": both.submit(_ours, site, taught),
            "Bogofilter": both.submit(_peer, taught),
        }
    for name, run in runs.items():
        scores, flagged = (np.array(column)[SKIPPED:] for column in zip(*run.result(), strict=True))
        truth = is_spam[SKIPPED:]
        figures = measure(truth, scores, flagged, seed=0)
        low, high = figures.one_minus_roca_interval
        print(
            f"| {order} | {noise:.0%} | {name} | {figures.one_minus_roca:.3f} "
            f"| {low:.3f} to {high:.3f} | {flagged[~truth].sum()} of {(~truth).sum():,} "
            f"| {1 - flagged[truth].mean():.1%} |",
            flush=True,
        )


def _ours(site, taught):
    index, scores = site.folder / "taught", site.folder / "scores"
    index.write_text("".join(f"{label} {path}\n" for label, path in taught))
    site.run("evaluate", "--index", index, "--scores", scores)
    rows = map(str.split, scores.read_text().splitlines())
    return [(float(score), flag == "1") for _, score, flag in rows]


def _peer(taught):
    with tempfile.TemporaryDirectory() as folder:
        bogofilter, scores = Bogofilter(Path(folder, "words")), []
        for label, path in taught:
            scores.append((bogofilter.score([path]) or [0.5])[0])  # it has no answer at first
            bogofilter.learn(label, [path])
    return [(score, score >= 0.99) for score in scores]


def _print_young(folder, corpus):
    """Taught the latest mail before a cut, and tried on all that came after it."""
    print("\n| Lessons of each label | Filter | (1-ROCA)% | Ham flagged | Spam missed |")
    print("|---|---|---|---|---|")
    is_spam = np.array([label == "spam" for label, _ in corpus[CUT:]])
    for count in (50, 100, 250, 750):
        site = Site(tempfile.mkdtemp(dir=folder))
        peer, later = Bogofilter(site.folder / "words"), site.save(x for _, x in corpus[CUT:])
        for label in ("ham", "spam"):
            lessons = site.save(mail.labelled(corpus[:CUT], label)[-count:])
            site.run("learn", f"--{label}", lessons)
            peer.learn(label, lessons.iterdir())
        ours = np.array([each["score"] for each in site.check(later)])
        theirs = np.array(peer.score(sorted(later.iterdir())))
        for name, scores, at in ("nbmilter", ours, 5), ("Bogofilter", theirs, 0.99):
            flagged, ham = scores >= at, ~is_spam
            ranking = measure(is_spam, scores, flagged, seed=0).one_minus_roca
            print(
                f"| {count} | {name} | {ranking:.2f} | {flagged[ham].sum()} of {ham.sum():,} "
                f"| {1 - flagged[is_spam].mean():.0%} |",
                flush=True,
            )


def _print_tricks(site, corpus):
    taught = corpus[: mail.TAUGHT]
    site.learn(mail.labelled(taught, "ham"), mail.labelled(taught, "spam"))
    scanner = Scanner(site.settings, model_file.load(site.state))
    print("\n| Trick | Spam caught |\n|---|---|")
    for trick in (None, *tricks.PADDING, *tricks.FORGERY):
        caught = tricks.caught(scanner, corpus, mail.TAUGHT, trick)
        print(f"| {trick.__doc__ if trick else 'none'} | {caught:.1f}% |")


if __name__ == "__main__":
    main()
