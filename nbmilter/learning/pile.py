"""Examples, each with a note, that come back in the order of teaching.

Their features wait in a nameless file, so a pile can be far larger than memory.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

from nbmilter.classifier.example import Example

Note = TypeVar("Note")


class Pile(Generic[Note]):
    def __init__(self, folder: Path | None = None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder, buffering=1 << 20)  # noqa: SIM115
        self._size = 0
        self._entries: list[tuple[int, bytes, bytes, int, int, Note]] = []

    def add(self, example: Example, note: Note) -> None:
        arrived, digest, origin, packed = example
        self._entries.append((arrived, digest, origin, self._size, len(packed), note))
        self._size += self._file.write(packed)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[tuple[Example, Note]]:
        self._file.flush()
        self._entries.sort()
        for arrived, digest, origin, offset, length, note in self._entries:
            packed = os.pread(self._file.fileno(), length, offset)
            yield Example(arrived, digest, origin, packed), note

    def close(self) -> None:
        self._file.close()
