"""Replays both corpora beside Bogofilter, and prints the first table of docs/accuracy.md."""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks import mail
from benchmarks.replay.filters import Bogofilter, Nbmilter
from benchmarks.replay.month import figures, replay

FILTERS = {
    "nbmilter": Nbmilter,
    "Bogofilter, taught the moves": partial(Bogofilter, settled=False),
    "Bogofilter, taught settled mail too": partial(Bogofilter, settled=True),
}
FIRST = {"spamassassin": 2000, "kernel-list": 3000}
HEADING = (
    "| Mail | Filter | (1-ROCA)% | Ham flagged | Spam missed | In the first five days "
    "| Junked senders' mail delivered | Failed nights |\n|---|---|---|---|---|---|---|---|"
)


def row(name, corpus, filter_name, seeds):
    months = [replay(corpus, FILTERS[filter_name], first=FIRST[name], seed=seed) for seed in seeds]
    found = figures([each for deliveries, _ in months for each in deliveries])
    return (
        f"| {name} | {filter_name} | {found.one_minus_roca:.3f} "
        f"| {found.ham_flagged} of {found.ham:,} | {found.spam_missed:.1f}% "
        f"| {found.spam_missed_at_first:.1f}% | {found.unwanted_delivered} of {found.unwanted} "
        f"| {sum(failures for _, failures in months)} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    seeds = parser.parse_args().seeds
    with tempfile.TemporaryDirectory() as folder:
        corpora = {name: mail.read_corpus(mail.unpack_corpus(folder, name)) for name in FIRST}
    print(HEADING)
    with ThreadPoolExecutor(2) as pool:
        jobs = [(name, corpora[name], each, seeds) for name in FIRST for each in FILTERS]
        for line in pool.map(lambda job: row(*job), jobs):
            print(line, flush=True)


if __name__ == "__main__":
    main()
