"""Text from mail and file names stays text: it cannot move a cursor or start a line."""

from collections.abc import Iterable, Iterator, Sequence


def plain(text: str) -> str:
    """Control characters are spelt out."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def table_lines(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Columns of text to the left, and of numbers to the right."""
    lines = [list(headings)]
    numeric = [False] * len(headings)
    for row in rows:
        numeric = [was or isinstance(x, int | float) for was, x in zip(numeric, row, strict=True)]
        lines.append(list(map(cell_text, row)))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, numeric, strict=True)
        yield "  ".join(c.rjust(w) if right else c.ljust(w) for c, w, right in cells).rstrip()


def cell_text(cell: object) -> str:
    return "" if cell is None else f"{cell:.2f}" if isinstance(cell, float) else plain(str(cell))
