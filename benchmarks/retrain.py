"""Measures `retrain` at size, and what a saboteur or a wrong clock can do, for the docs."""

import argparse
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from benchmarks import mail
from benchmarks.commands import FULL_LEDGER
from benchmarks.peers import Bogofilter
from benchmarks.table import HEADING, Row, side_by_side
from tests.command import Site
from tests.learning import sabotage
from tests.learning.office import FILED, Office, stamped

# A child's peak memory starts from its parent's, so a small process stands between.
PEAK_KB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@contextmanager
def new_office():
    with tempfile.TemporaryDirectory() as folder:
        yield Office(Site(folder))


def seconds(*commands):
    start = time.perf_counter()
    for command in commands:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def with_peak(command):
    """The seconds that it takes, and its megabytes."""
    start = time.perf_counter()
    peak = subprocess.check_output([command[0], "-c", PEAK_KB, *command]).split()[-1]
    return time.perf_counter() - start, int(peak) * 1.024 / 1000


def at_size(corpus, a_day=100_000, mailboxes=200, days=4):
    """That much mail a day, until the ledger is full."""
    post = enumerate(mail.stretched(corpus, a_day * days))
    print("| Night | Seconds | Peak MB | Ham lessons | Spam lessons | Ledger, MB |")
    print("|---|---|---|---|---|---|")
    with new_office() as office:
        retrain, status = office.site.command("retrain"), office.site.command("status")
        for night in range(1, days + 1):
            for _, (number, (label, message)) in zip(range(a_day), post, strict=False):
                place = (".Junk", "S" + FILED) if label == "spam" else ("", "S")
                office.put(stamped(message, label), *place, f"user{number % mailboxes}", 4)
            taken, peak = with_peak(retrain)
            ham, spam = office.lessons()
            size = (office.site.state / "ledger.sqlite").stat().st_size / 1e6
            print(
                f"| {night} | {taken:.0f} | {peak:.0f} | {ham} | {spam} | {size:.0f} |", flush=True
            )
        print(
            f"\nA night with nothing new opens {office.site.json('retrain')['opened']} messages\n"
        )
        idle = side_by_side(
            lambda: seconds(retrain), lambda: seconds(status, ["find", office.root])
        )
        print(HEADING)
        print(Row("a night with nothing new", "s", *idle, "`status` and `find`", 3))
        _refit(office, corpus)


def _refit(office, corpus):
    files = {}
    for label in ("ham", "spam"):
        own = mail.stretched([each for each in corpus if each[0] == label], FULL_LEDGER // 2)
        files[label] = office.site.save(message for _, message in own)

    def bogofilter():
        peer, start = (
            Bogofilter(Path(tempfile.mkdtemp(dir=office.site.folder), "words")),
            time.perf_counter(),
        )
        for label, folder in files.items():
            peer.learn(label, folder.iterdir())
        return time.perf_counter() - start

    rebuild = office.site.command("rebuild")
    both = side_by_side(lambda: seconds(rebuild), bogofilter)
    print(Row("a refit", "s", *both, "Bogofilter, learning as much", 1 / 2))
    print(Row("a refit, peak memory", "MB", with_peak(rebuild)[1], 400, "the limit", 1))


def harm(corpus, each=400):
    """The worst that the others see, as the saboteur's uploads grow to 1,000."""
    print("\n| One user files | Others' ham flagged | Others' spam missed |\n|---|---|---|")
    for way, is_disguised in product(sabotage.WAYS, (False, True)):
        label = sabotage.WAYS[way][0]
        own, wrong, rest = sabotage.split(corpus, label, each)
        if is_disguised:
            wrong = list(sabotage.disguised(wrong, [x for kind, x in own if kind != label]))
        with new_office() as office:
            sabotage.fill(office, own)
            later, seen, done = sabotage.unseen(rest), [], 0
            for so_far in (0, 9, 50, 100, 200, 500, sabotage.WRONG):
                sabotage.upload(office, way, wrong[done:so_far])
                office.retrain(days_later=1)
                seen.append(sabotage.errors(office, later))
                done = so_far
        cells = [f"{column[0]} to {max(column[1:])}" for column in zip(*seen, strict=True)]
        print(f"| {way}{', disguised' if is_disguised else ''} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("size", "harm"))
    parser.add_argument("--corpus", default="spamassassin")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        corpus = mail.read_corpus(mail.unpack_corpus(folder, options.corpus))
    if options.only != "harm":
        at_size(corpus)
    if options.only != "size":
        harm(corpus)


if __name__ == "__main__":
    main()
