"""The rows of a CSV or TSV file, whichever program saved it.

The separator is the one under which most rows hold a label. Blank rows are dropped, and each row
keeps its line number so that a complaint can point at it.
"""

import csv
import io
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from nbmilter.errors import Error

SPAM_OR_NOT = {"ham": False, "spam": True, "0": False, "1": True, "0.0": False, "1.0": True}

# A TSV file from a spreadsheet quotes its cells. One from a script leaves quotes as they come.
DIALECTS = [(",", True), (";", True), ("\t", True), ("\t", False)]


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]  # without the empty ones at the end

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Sheet:
    separator: str
    rows: list[Row]
    fault: str | None = None  # why the rows stop before the file does


def keyword(cell: str) -> str:
    """A label or a column's name, however it was typed."""
    return unicodedata.normalize("NFKC", cell).strip().removesuffix(".").lower()


def is_label(cell: str) -> bool:
    return keyword(cell) in SPAM_OR_NOT


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise Error(f"{path} is not UTF-8 text: save it as UTF-8, or use iconv") from error


def read_sheet(path: Path) -> Sheet:
    text = unicodedata.normalize("NFC", read_text(path))
    csv.field_size_limit(max(len(text), csv.field_size_limit()))  # a cell may hold a whole mail
    sheet = max((_parse(text, *dialect) for dialect in DIALECTS), key=_fit)
    if sheet.fault:
        raise Error(f"{path}, {sheet.fault}")
    return sheet


def _parse(text: str, separator: str, quoted: bool) -> Sheet:
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    rows: list[Row] = []
    line = 1
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells and not (len(cells) == 1 and cells[0].startswith("```")):
                rows.append(Row(line, cells))
            line = reader.line_num + 1
    except csv.Error:
        fault = f'line {line}: a quoted cell does not end properly. Write a quote inside one as ""'
        return Sheet(separator, rows, fault)
    return Sheet(separator, rows)


def _fit(sheet: Sheet) -> int:
    return sum(len(row.cells) > 1 and any(map(is_label, row.cells)) for row in sheet.rows)
