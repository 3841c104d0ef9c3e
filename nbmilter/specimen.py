"""What is kept of a message in order to learn from it, and the order in which it is taught."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from nbmilter import features
from nbmilter.mail import identity
from nbmilter.mail.message import Message, parse
from nbmilter.sources import Mail, UnreadableError

Note = TypeVar("Note")

_SIGNS_OF_MAIL = ("from", "subject", "received", "to", "date", "message-id", "content-type")


class Specimen(NamedTuple):
    """Specimens sort in the order of teaching: oldest first, and then by digest."""

    arrived: int
    digest: bytes
    origin: bytes
    packed: bytes

    @property
    def features(self) -> features.Features:
        return np.frombuffer(self.packed, "<u4")


def of_mail(mail: Mail) -> Specimen:
    return of_message(parse(mail.raw), mail.body_digest)


def of_message(message: Message, body_digest: bytes) -> Specimen:
    if message.headers.keys().isdisjoint(_SIGNS_OF_MAIL):
        raise UnreadableError("not mail: it does not start with mail headers")
    message = message.as_the_daemon_saw_it()
    return Specimen(
        identity.arrival(message),
        identity.digest(message, body_digest),
        identity.origin(message),
        features.extract(message).astype("<u4", copy=False).tobytes(),
    )


class Pile(Generic[Note]):
    """Specimens, each with a note, that come back in the order of teaching.

    Their features wait in a nameless file, so a pile can be far larger than memory.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder, buffering=1 << 20)  # noqa: SIM115
        self._size = 0
        self._entries: list[tuple[int, bytes, bytes, int, int, Note]] = []

    def add(self, specimen: Specimen, note: Note) -> None:
        arrived, digest, origin, packed = specimen
        self._entries.append((arrived, digest, origin, self._size, len(packed), note))
        self._size += self._file.write(packed)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[tuple[Specimen, Note]]:
        self._file.flush()
        self._entries.sort()
        for arrived, digest, origin, offset, length, note in self._entries:
            packed = os.pread(self._file.fileno(), length, offset)
            yield Specimen(arrived, digest, origin, packed), note

    def close(self) -> None:
        self._file.close()
