"""Reading the messages that `learn` and `forget` are given."""

from collections import Counter
from collections.abc import Iterator, Sequence

from nbmilter import batch, specimen
from nbmilter.cli._terminal import complain, progress

_NAMED = 20  # skipped files that are named, before the counts have to do


def specimens(paths: Sequence[str], skipped: Counter[str]) -> Iterator[specimen.Specimen]:
    found = None
    for found in progress(batch.each_message(paths, specimen.of_mail), "Reading"):
        if isinstance(found, batch.Skipped):
            skipped[found.reason] += 1
            if skipped.total() <= _NAMED:
                complain(f"skipped {found.source}: {found.reason}")
        else:
            yield found
    if paths and not found:
        complain(f"no messages in {', '.join(paths)}")
