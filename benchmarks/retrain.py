"""Measures `retrain` at size, and replays the public corpus through it, for docs/training.md."""

import argparse
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import mean

from benchmarks import mail
from benchmarks.table import HEADING, Row, side_by_side
from tests.command import Site
from tests.learning import replay
from tests.learning.office import Office

SHUFFLES = 8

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


def at_size(corpus, messages, mailboxes):
    with new_office() as office:
        for number, (label, message) in enumerate(mail.stretched(corpus, messages)):
            folder = ".Junk" if label == "spam" else ".Archive" if number % 3 else ""
            office.put(message, folder, "S", f"user{number % mailboxes}", 4 + number % 365)
        retrain, status = office.site.command("retrain"), office.site.command("status")
        start = time.perf_counter()
        peak = int(subprocess.check_output([retrain[0], "-c", PEAK_KB, *retrain]))
        taken, (ham, spam) = time.perf_counter() - start, office.lessons()
        size = (office.site.state / "ledger.sqlite").stat().st_size / 1e6
        print(f"First run: {taken:.0f} s, {ham} ham and {spam} spam, a ledger of {size:.0f} MB")
        print(f"A run with nothing new opens {office.site.json('retrain')['opened']} messages\n")
        ours, theirs = side_by_side(
            lambda: seconds(retrain), lambda: seconds(status, ["find", office.root]), rounds=5
        )
        print(HEADING)
        print(Row("first run, peak memory", "MB", peak * 1.024 / 1000, 500, "the limit", 1))
        print(Row("a run with nothing new", "s", ours, theirs, "`status` and `find`", 3))


def careless_user(letters):
    print(
        "\n| Days | Dragged to Junk a day | Others' ham flagged | Their spam missed | Votes held |"
    )
    print("|---|---|---|---|---|")
    for days, a_day in ((40, 0), (40, 1000), (40, 25), (200, 0), (200, 5)):
        with new_office() as office:
            result = replay.with_a_careless_user(office, letters, days, a_day)
        flagged = f"{result.ham_flagged} of {result.ham}"
        missed = f"{result.spam_missed} of {result.spam}"
        print(f"| {days} | {a_day} | {flagged} | {missed} | {result.held or 'none'} |", flush=True)


def three_years(letters):
    years = [[], [], []]
    for seed in range(SHUFFLES):
        with new_office() as office:
            for number, month in enumerate(list(replay.three_years(office, letters, seed))[1:]):
                years[number // 12].append((*month.lessons, month.ham_flagged, month.spam_missed))
    print("\n| Year | Ham lessons | Spam lessons | Ham flagged of 1,500 | Spam missed of 200 |")
    print("|---|---|---|---|---|")
    for number, months in enumerate(years, 1):
        ham, spam, flagged, missed = map(mean, zip(*months, strict=True))
        print(f"| {number} | {ham:.0f} | {spam:.0f} | {flagged:.1f} | {missed:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("size", "replays"))
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--mailboxes", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        corpus = mail.read_corpus(mail.unpack_corpus(Path(folder)))
    if options.only != "replays":
        at_size(corpus, options.messages, options.mailboxes)
    if options.only != "size":
        letters = [replay.Letter(*each) for each in corpus]
        careless_user(letters)
        three_years(letters)


if __name__ == "__main__":
    main()
