"""Printing: complaints, JSON, tables, counts and progress."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import click

from nbmilter.labels import Label
from nbmilter.mail.printable import plain, table_lines

Item = TypeVar("Item")


def complain(problem: str) -> None:
    print(f"nbmilter: {plain(problem)}", file=sys.stderr)


def lessons_text(lessons: Mapping[Label, int]) -> str:
    return f"{lessons[Label.HAM]} lessons of ham and {lessons[Label.SPAM]} of spam"


def print_json(value: object) -> None:
    print(json.dumps(value))


def print_rows(headings: Sequence[str], rows: Iterable[Sequence[object]], as_json: bool) -> None:
    """A table, or a line of JSON for each row."""
    if not as_json:
        print_table(headings, rows)
        return
    for row in rows:
        print_json(dict(zip(headings, row, strict=True)))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("\n".join(table_lines(headings, rows)))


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


def progress(items: Iterable[Item], doing: str) -> Iterator[Item]:
    """The same items, counted on the terminal if there is one."""
    is_hidden = not sys.stderr.isatty()
    with click.progressbar(
        items, label=doing, hidden=is_hidden, show_pos=True, file=sys.stderr, update_min_steps=100
    ) as bar:
        yield from bar
