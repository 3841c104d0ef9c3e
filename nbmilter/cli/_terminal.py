"""Printing: complaints, JSON, tables, counts and progress."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from nbmilter.labels import Label
from nbmilter.mail.printable import plain

Item = TypeVar("Item")


def complain(problem: str) -> None:
    print(f"nbmilter: {plain(problem)}", file=sys.stderr)


def lessons_text(lessons: Mapping[Label, int]) -> str:
    return f"{lessons[Label.HAM]} lessons of ham and {lessons[Label.SPAM]} of spam"


def print_json(value: object) -> None:
    print(json.dumps(value))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns of text to the left, and of numbers to the right."""
    lines = [list(headings)]
    numeric = [False] * len(headings)
    for row in rows:
        numeric = [isinstance(cell, int | float) for cell in row]
        lines.append(
            [f"{cell:.2f}" if isinstance(cell, float) else plain(str(cell)) for cell in row]
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, numeric, strict=True)
        print("  ".join(c.rjust(w) if right else c.ljust(w) for c, w, right in cells).rstrip())


def print_counts(
    counts: Mapping[str, int], skipped: Counter[str], unwrapped: Counter[str], as_json: bool
) -> None:
    """How a batch ended, with the number skipped or unwrapped for each reason."""
    counts = {**counts, "skipped": skipped.total()}
    if as_json:
        keyed = {name.replace(" ", "_"): count for name, count in counts.items()}
        print_json(keyed | {"skipped_because": skipped, "unwrapped": unwrapped})
        return
    print(", ".join(f"{count} {name}" for name, count in counts.items()))
    print_reasons(skipped, unwrapped)


def print_reasons(skipped: Counter[str], unwrapped: Counter[str]) -> None:
    for what, reasons in (("skipped", skipped), ("unwrapped", unwrapped)):
        for reason, count in reasons.most_common():
            print(f"  {count} {what}: {plain(reason)}")


def progress(items: Iterable[Item], doing: str, total: int | None = None) -> Iterator[Item]:
    """The same items, counted on the terminal if there is one."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (doing, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn())
    # Drawn from this thread, because the items may come from processes that are forked meanwhile.
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, auto_refresh=False
    ) as bar:
        task = bar.add_task(doing, total=total)
        for done, item in enumerate(items):
            if done % 200 == 0:
                bar.update(task, completed=done, refresh=True)
            yield item
