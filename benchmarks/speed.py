"""Times every interface beside its peer, and prints the table of docs/speed.md. Needs root."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import commands, hostile, mail, milter
from benchmarks.table import HEADING
from tests.command import Site


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("milter", "commands", "hostile"))
    parser.add_argument("--soak", type=int, default=500_000, help="messages sent to find a leak")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, site = Path(name), Site(name)
        corpus = mail.read_corpus(mail.unpack_corpus(folder))
        taught = corpus[: mail.TAUGHT]
        site.learn(mail.labelled(taught, "ham"), mail.labelled(taught, "spam"))
        parts = {
            "milter": milter.measure(corpus, site.state, options.soak),
            "commands": commands.measure(corpus, site.state, folder),
            "hostile": hostile.measure(corpus, site.settings),
        }
        print(HEADING)
        for part, rows in parts.items():
            for row in rows if options.only in (None, part) else ():
                print(row, flush=True)


if __name__ == "__main__":
    main()
