"""The history: a record of each message that this host's daemon has seen, and how it is searched.

Each worker appends to a segment of its own, which is two files in the state's `history` folder:

    START-PID.jsonl      a line of JSON for each message
    START-PID.features   their hashed features, end to end

The features are 30 times the size of the rest, so they are the first to go when room runs out. A
line that was cut short is passed over, and features are checked against their key.
"""

import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from nbmilter.classifier.example import key_of
from nbmilter.config.lists import Entry, pattern, patterns_for
from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.labels import Label
from nbmilter.mail.sender import Proof

ANSWERED = "answered"  # the `feedback` on the mail that it replies to
RECORDS, FEATURES = ".jsonl", ".features"
_MOST_DELAY = 600  # seconds from a message to the start of its segment
_SEGMENT = re.compile(r"\d+\.\d+-\d+\.jsonl")
_CHUNK_BYTES = 1 << 22


class RecordSummary(msgspec.Struct, omit_defaults=True, gc=False):
    """As much of a record as the figures of a report need."""

    at: float
    verdict: str  # `skipped` for outgoing mail
    action: str
    score: float | None = None
    rule: str = ""
    other: Label | None = None  # another filter's verdict
    observed: bool = False  # in `mode: observe`
    key: bytes = b""  # of its features


class Record(RecordSummary, omit_defaults=True, gc=False):
    id: str = ""  # the mail server's queue id
    message_id: str = ""
    client: str = ""
    login: str = ""
    sender: str = ""
    to: list[str] = []
    author: str = ""
    mailing_list: str = ""
    subject: str = ""
    reason: str = ""  # why it was skipped
    shares: list[int] = []  # in hundredths of a point: the baseline, and then each field's
    seal: str = ""
    proof: Proof = Proof.PASS  # this and the next are noted only where there are `reports`
    is_forward: bool = False
    feedback: str = ""  # of outgoing mail: that its `originals` are spam or ham, or answered
    originals: list[tuple[str, str]] = []  # each by its Message-ID, and its seal if that is known
    offset: int = 0  # of its features
    size: int = 0
    segment: str = ""  # filled in when it is read


Kind = TypeVar("Kind", bound=RecordSummary)


def folder(settings: Settings) -> Path:
    return settings.state / "history"


def segments(settings: Settings, since: float = 0) -> list[Path]:
    """The files that may hold records from then on, by when they were begun."""
    found = []
    try:
        for name in sorted(os.listdir(folder(settings))):
            with suppress(FileNotFoundError):
                path = folder(settings) / name
                if _SEGMENT.fullmatch(name) and path.stat().st_mtime >= since - 1:
                    found.append(path)
    except FileNotFoundError:
        pass
    except OSError as error:
        raise Error(f"cannot read {folder(settings)}: {error.strerror}") from None
    return found


def read(
    settings: Settings,
    kind: type[Kind],
    since: float = 0,
    until: float = 0,
    needles: Collection[bytes] = (),
) -> Iterator[Kind]:
    """In order within each segment. With `needles`, only the lines that hold one of them."""
    since, decoder = (
        max(since, time.time() - settings.history.seconds),
        msgspec.json.Decoder(kind),
    )
    for path in segments(settings, since):
        if until and float(path.name.partition("-")[0]) > until + _MOST_DELAY:
            break
        for line in _lines(path, needles):
            try:
                record = decoder.decode(line)
            except (msgspec.DecodeError, UnicodeError):
                continue
            if record.at >= since and not 0 < until <= record.at:
                if isinstance(record, Record):
                    record.segment = path.stem
                yield record


def features(settings: Settings, record: Record) -> bytes | None:
    """Nothing if they have had to make room."""
    with (
        suppress(FileNotFoundError),
        open(folder(settings) / f"{record.segment}{FEATURES}", "rb") as file,
    ):
        packed = os.pread(file.fileno(), record.size, record.offset)
        return packed if packed and key_of(packed) == record.key else None
    return None


def with_id(settings: Settings, name: str, since: float = 0, until: float = 0) -> list[Record]:
    """By a queue id or a Message-ID, from the first to the last."""
    bare = name.strip().removesuffix(":").strip("<>")
    found = read(settings, Record, since, until, [needle(bare)])
    return sorted((x for x in found if x.id == bare or x.message_id == f"<{bare}>"), key=_time)


class AddressQuery:
    """An address with any extension, a domain, or its subdomains, as in a list. Or a bare user."""

    def __init__(self, typed: str, delimiters: str) -> None:
        try:
            self._pattern, self._delimiters = pattern(Entry(typed)), delimiters
        except ValueError as mistake:
            raise Error(str(mistake)) from None
        user, at, _ = self._pattern.rpartition("@")
        extended = [f"{user}{delimiter}" for delimiter in delimiters if at]
        self.needles = [needle(each) for each in (self._pattern, *extended)]

    def matches(self, *addresses: str) -> bool:
        names = [name for each in addresses for name in patterns_for(each, self._delimiters)]
        return self._pattern in names or any(name.startswith(f"{self._pattern}@") for name in names)


def needle(text: str) -> bytes:
    return msgspec.json.encode(text.encode(errors="replace").decode())[1:-1]


def _time(record: RecordSummary) -> float:
    return record.at


def _lines(path: Path, needles: Collection[bytes]) -> Iterator[bytes]:
    with suppress(FileNotFoundError), path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES) + file.readline():
            if not needles:
                yield from filter(None, chunk.split(b"\n"))
                continue
            spans = set()
            for wanted in needles:
                end = 0
                while (at := chunk.find(wanted, end)) >= 0:
                    newline = chunk.find(b"\n", at)
                    end = len(chunk) if newline < 0 else newline + 1
                    spans.add((chunk.rfind(b"\n", 0, at) + 1, end))
            yield from (chunk[start:end] for start, end in sorted(spans))
