"""The commands, in wall-clock time, beside Bogofilter or beside each other."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import mail
from benchmarks.peers import Bogofilter
from benchmarks.table import Row, side_by_side, timed
from tests.command import NBMILTER, Site

FULL_LEDGER = 40_000


def measure(corpus, state, folder):
    site = Site(tempfile.mkdtemp(dir=folder), state=str(state))
    bogofilter = Bogofilter(folder / "bogofilter")
    for label, files in _by_label(site, corpus[: mail.TAUGHT]).items():
        bogofilter.learn(label, files.iterdir())

    small = site.save(message for _, message in mail.stretched(corpus[mail.TAUGHT :], 30_000))
    corpus = list(mail.with_html(corpus))
    modern = site.save(message for _, message in mail.stretched(corpus[mail.TAUGHT :], 30_000))
    large = site.save(mail.large(corpus, 1000))
    for name, files in (
        ("30,000 small files", small),
        ("30,000 HTML files", modern),
        ("1,000 large files", large),
    ):
        ours = timed(site.run, "check", "--json", files)
        both = side_by_side(ours, timed(bogofilter.score, sorted(files.iterdir())))
        yield Row(f"`check`, {name}", "s", *both, "Bogofilter", 1 / 3)

    one = next(small.iterdir())
    numpy = timed(subprocess.run, [sys.executable, "-c", "import numpy"])
    for name, command in (
        ("`check`, one message", site.command("check", one)),
        ("`explain`", site.command("explain", one)),
        ("`--help`", [*NBMILTER, "--help"]),
    ):
        ours = timed(subprocess.run, command, stdout=subprocess.DEVNULL)
        yield Row(name, "s", *side_by_side(ours, numpy, rounds=15), "`import numpy`", 2)

    yield from _learning(corpus, site, folder)


def _learning(corpus, site, folder):
    lessons = _by_label(site, mail.stretched(corpus, 7000))
    flags = [word for label, files in lessons.items() for word in (f"--{label}", files)]

    def afresh(*arguments):
        Site(tempfile.mkdtemp(dir=folder)).run(*arguments)

    def bogofilter():
        peer = Bogofilter(Path(tempfile.mkdtemp(dir=folder), "words"))
        for label, files in lessons.items():
            peer.learn(label, files.iterdir())

    runs = timed(afresh, "learn", *flags), timed(bogofilter), timed(afresh, "evaluate", *flags)
    learn, theirs, evaluate = side_by_side(*runs)
    yield Row("`learn`, 7,000 HTML messages", "s", learn, theirs, "Bogofilter", 1)
    yield Row("`evaluate`, the same", "s", evaluate, learn, "`learn`", 2)

    full = Site(tempfile.mkdtemp(dir=folder))
    many = _by_label(site, mail.stretched(corpus, FULL_LEDGER))
    filling = timed(full.run, "learn", "--ham", many["ham"], "--spam", many["spam"])()
    yield Row(f"`learn`, {FULL_LEDGER:,} messages", "s", filling, learn, "7,000", 6)


def _by_label(site, corpus):
    corpus = list(corpus)
    return {label: site.save(mail.labelled(corpus, label)) for label in ("ham", "spam")}
