"""A table of labelled texts, or of labelled numbers.

The header is optional, and a title may stand above it. Every row below it is either understood or
named in an error: none is skipped.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nbmilter.errors import Error
from nbmilter.evaluation.corpus import Corpus, Numbers, Texts
from nbmilter.evaluation.rows import SPAM_OR_NOT, Row, is_label, keyword, read_sheet

LABEL_NAMES = {"label", "class", "category", "type", "target", "spam", "is_spam", "v1"}
TEXT_NAMES = ["text", "message", "body", "sms", "content", "email", "v2"]
ROW_NUMBER_NAMES = {"", "id"}


def read_table(path: Path) -> Corpus:
    sheet = read_sheet(path)
    header, rows = _find_header(sheet.rows)
    if not rows:
        raise Error(f"{path} has no rows that hold both a label (ham, spam, 0 or 1) and a text")
    table = _Table(path, sheet.separator, header, rows)
    label = table.label_column()
    is_spam = np.array([table.is_spam(row, label) for row in rows])
    return Corpus(is_spam, [f"{path}:{row.line}" for row in rows], table.content(label))


def _find_header(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The columns' names, if the table has them, and the rows of data."""
    header, start = [], None
    for index, row in enumerate(rows):
        if _is_header(row, rows[index + 1 : index + 2]):
            header, start = [keyword(cell) for cell in row.cells], index + 1
        elif any(map(is_label, row.cells)) and (len(row.cells) > 1 or header):
            break
    if start is None:  # a title fills only one cell
        start = next((i for i, row in enumerate(rows) if len(row.cells) > 1), len(rows))
    return header, rows[start:]


def _is_header(row: Row, below: list[Row]) -> bool:
    names = [keyword(cell) for cell in row.cells]
    if "spam" in names:  # a name only where the labels are digits
        return any(each[names.index("spam")].strip() in ("0", "1") for each in below)
    return len(names) > 1 and not LABEL_NAMES.isdisjoint(names) and not any(map(is_label, names))


@dataclass(frozen=True)
class _Table:
    path: Path
    separator: str
    header: list[str]
    rows: list[Row]

    @property
    def width(self) -> int:
        return len(self.header or self.rows[0].cells)

    def label_column(self) -> int:
        """The column that holds most labels. Of equals it is the last, as in Spambase."""
        named = [column for column, name in enumerate(self.header) if name in LABEL_NAMES]
        columns = reversed(named or range(self.width))
        return max(columns, key=lambda column: sum(is_label(row[column]) for row in self.rows))

    def is_spam(self, row: Row, column: int) -> bool:
        if not is_label(row[column]):
            raise self._error(
                row,
                f"{row[column][:40]!r} is not a label. "
                "Write ham, spam, 0 or 1, and head that column 'label' if it has a name",
            )
        return SPAM_OR_NOT[keyword(row[column])]

    def content(self, label: int) -> Texts | Numbers:
        named = [self.header.index(name) for name in TEXT_NAMES if name in self.header]
        columns = [
            column
            for column in range(self.width)
            if column != label and not (self.header and self.header[column] in ROW_NUMBER_NAMES)
        ]
        if self._are_numbers(named[:1] or columns):
            return self._numbers([column for column in columns if not self._is_remarks(column)])
        if not named and len(columns) != 1:
            raise Error(f"{self.path}: cannot tell which column holds the text. Head it 'text'")
        texts = [self._text(row, (named or columns)[0]) for row in self.rows]
        if not any(texts):
            raise Error(f"{self.path}: the column of texts is empty")
        return Texts(texts)

    def _are_numbers(self, columns: list[int]) -> bool:
        cells = [row[column] for row in self.rows[:100] for column in columns]
        return 2 * sum(math.isfinite(_number(cell, ",")) for cell in cells) > len(cells)

    def _is_remarks(self, column: int) -> bool:
        return not any(character.isdigit() for row in self.rows for character in row[column])

    def _text(self, row: Row, column: int) -> str:
        if column == len(self.header) - 1:  # what spills past the last name is unquoted text
            return self.separator.join(row.cells[column:])
        self._check_width(row)
        return row[column]

    def _numbers(self, columns: list[int]) -> Numbers:
        # Beside a decimal point, a comma could only be grouping thousands.
        points = any("." in row[column] for row in self.rows for column in columns)
        mark = "." if points or self.separator == "," else ","
        values = np.array([[_number(row[c], mark) for c in columns] for row in self.rows])
        for row, numbers in zip(self.rows, values, strict=True):
            self._check_width(row)
            if not np.isfinite(numbers).all():
                column = columns[np.isfinite(numbers).argmin()]
                raise self._error(row, f"{row[column][:40]!r} in column {column + 1} is no number")
        return Numbers(values, [self.header[c] if self.header else str(c + 1) for c in columns])

    def _check_width(self, row: Row) -> None:
        if len(row.cells) > self.width:
            raise self._error(
                row,
                f"{len(row.cells)} cells in a table of {self.width} columns. "
                f"Put quotes round a cell that holds {self.separator!r}",
            )

    def _error(self, row: Row, problem: str) -> Error:
        return Error(f"{self.path}, line {row.line}: {problem}")


def _number(cell: str, decimal_mark: str) -> float:
    try:
        return float(cell.replace(decimal_mark, "."))
    except ValueError:
        return math.nan
