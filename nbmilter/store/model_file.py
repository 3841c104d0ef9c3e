"""The published model: one self-contained file that scanning needs no ledger to read.

The first 4,096 bytes are two lines, padded with spaces:

    nbmilter-model FORMAT RELEASE CHECKSUM
    {"id": ..., "run": ..., "published": ..., "totals": ..., "lessons": ..., "calibration": ...,
     "field_weights": ...}

The table of counts follows, as little-endian float32. The checksum is XXH3 of the table and then
the second line. A file that fails it is an error, and never an empty model.
"""

import mmap
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np
from xxhash import xxh3_64

from nbmilter import __version__
from nbmilter.classifier.bayes import SLOTS, Counts
from nbmilter.classifier.calibration import Calibration
from nbmilter.classifier.model import Model
from nbmilter.errors import Error
from nbmilter.labels import Label

FORMAT = 2
_HEAD_BYTES = 4096
_FILE_BYTES = _HEAD_BYTES + SLOTS * 2 * 4
_HEAD = re.compile(rb"nbmilter-model (\d{1,9}) ([!-~]+) (\w+)\n(.*)\n")


class DamagedModelError(Error):
    def __init__(self, origin: object) -> None:
        super().__init__(f"the model {origin} is damaged; `nbmilter rebuild` makes it again")


class UnreadableModelError(Error):
    def __init__(self, path: Path, cause: OSError) -> None:
        super().__init__(f"cannot read the model {path}: {cause.strerror}")


class _Facts(msgspec.Struct):
    id: str
    run: int
    published: float
    totals: dict[Label, int]
    lessons: dict[Label, int]
    calibration: Calibration
    field_weights: Sequence[float] = (1, 1, 1, 1, 0.5, 1, 1)  # format 1 had these, and stored none


def path_in(state: Path) -> Path:
    return state / "model.nbm"


def load(state: Path) -> Model:
    """The published model, or an empty one if there is none. Changes to it stay in memory."""
    path = path_in(state)
    try:
        with path.open("rb") as file:
            return read(file, path)
    except FileNotFoundError:
        return Model(Counts())
    except OSError as error:
        raise UnreadableModelError(path, error) from None


def read(file: BinaryIO, origin: object) -> Model:
    if not os.fstat(file.fileno()).st_size:  # nothing to map
        raise DamagedModelError(origin)
    return decode(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), origin)


def decode(content: bytearray | mmap.mmap, origin: object) -> Model:
    head = _HEAD.match(content[:_HEAD_BYTES])
    if head and int(head[1]) > FORMAT:
        raise Error(
            f"the model {origin} has format {int(head[1])}, from nbmilter {head[2].decode()}; "
            f"this is {__version__}, which reads format {FORMAT}: upgrade nbmilter"
        )
    if not head or len(content) != _FILE_BYTES:
        raise DamagedModelError(origin)
    table = np.frombuffer(content, "<f4", offset=_HEAD_BYTES).reshape(SLOTS, 2)
    if _checksum(table.data, head[4]) != head[3].decode():
        raise DamagedModelError(origin)
    facts = msgspec.json.decode(head[4], type=_Facts)
    counts = Counts(table, facts.totals, facts.field_weights)
    return Model(counts, facts.lessons, facts.calibration, facts.id, facts.run, facts.published)


def is_of_an_older_format(state: Path) -> bool:
    with suppress(OSError), path_in(state).open("rb") as file:
        head = _HEAD.match(file.read(_HEAD_BYTES))
        return bool(head and int(head[1]) < FORMAT)
    return False


def seal(model: Model, run: int) -> Model:
    """Name it by its content."""
    content = model.lessons, model.calibration, model.counts.field_weights
    name = _checksum(_table(model.counts), msgspec.json.encode(content))[:12]
    return model._replace(id=name, run=run, published=time.time())


def write(file: BinaryIO, model: Model) -> None:
    counts, lessons, calibration, name, run, published = model
    facts = msgspec.json.encode(
        _Facts(name, run, published, counts.totals, lessons, calibration, counts.field_weights)
    )
    title = f"nbmilter-model {FORMAT} {__version__} {_checksum(_table(counts), facts)}".encode()
    file.write((b"%s\n%s\n" % (title, facts)).ljust(_HEAD_BYTES))
    file.write(_table(counts))


def _table(counts: Counts) -> memoryview:
    return counts.table.astype("<f4", copy=False).data


def _checksum(table: memoryview, facts: bytes) -> str:
    checksum = xxh3_64(table)
    checksum.update(facts)
    return checksum.hexdigest()
