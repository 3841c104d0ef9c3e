"""Reading the messages that `learn` and `forget` are given."""

from collections import Counter
from collections.abc import Iterator, Sequence

from nbmilter.classifier import example
from nbmilter.cli._terminal import complain, progress
from nbmilter.mailboxes import batch

_NAMED = 20  # skipped files that are named, before the counts have to do


def examples_in(paths: Sequence[str], skipped: Counter[str]) -> Iterator[example.Example]:
    found = None
    for found in progress(batch.each_message(paths, example.of_mail), "Reading"):
        if isinstance(found, batch.Skipped):
            skipped[found.reason] += 1
            if skipped.total() <= _NAMED:
                complain(f"skipped {found.source}: {found.reason}")
        else:
            yield found
    if paths and not found:
        complain(f"no messages in {', '.join(paths)}")
