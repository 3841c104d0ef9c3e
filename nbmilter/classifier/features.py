"""From a message to the set of hashed features that the model counts.

A feature is 32 bits: its field in the top four, and a hash in the rest. A message's features are
sorted and distinct, so each field is one run of the array. Stored lessons hold these numbers, so
a release may add a field or retire one, but must never change what a hash means.

No Python loop runs over tokens. At this size the cost is the number of numpy calls.
"""

import re
import zlib
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from nbmilter.mail.message import Message, legible

Features = NDArray[np.uint32]

FIELD_SHIFT = 28


class Field(IntEnum):
    RECEIVED = 0
    SUBJECT = 1
    ADDRESSES = 2
    HEADERS = 3
    STRUCTURE = 4
    TEXT = 5
    WORDS = 6
    BODY_WORDS = 7
    HEADER_ORDER = 8
    HEADER_WORDS = 9


BODY_FIELDS = slice(Field.TEXT, Field.BODY_WORDS + 1)
TEXT_FIELDS = [Field.SUBJECT, Field.TEXT, Field.WORDS, Field.BODY_WORDS]

# Only headers named here are read. So no filter's verdict is ever a feature, and neither is
# anything that is added between the milter and the mailbox.
_ADDRESS_HEADERS = ("from", "reply-to", "sender", "to", "cc")
_OTHER_HEADERS = (
    "message-id", "in-reply-to", "x-mailer", "user-agent", "x-mimeole", "x-priority",
    "x-msmail-priority", "importance", "precedence", "organization", "list-id", "content-type",
)  # fmt: skip
# Those that a sender writes, whose order and words tell one mail program from another.
_SENDERS_HEADERS = (
    *_ADDRESS_HEADERS, *_OTHER_HEADERS, "subject", "references", "mime-version",
    "content-transfer-encoding", "content-disposition", "content-language", "accept-language",
    "x-accept-language", "thread-index", "thread-topic", "auto-submitted", "errors-to",
    "disposition-notification-to", "dkim-signature", "feedback-id", "x-originating-ip", "x-sender",
    "list-unsubscribe", "list-unsubscribe-post", "list-post", "list-help", "list-subscribe",
    "list-archive", "mailing-list", "x-beenthere", "x-mailman-version",
)  # fmt: skip
_NAME_HASHES = {name: zlib.crc32(name.encode()) for name in _SENDERS_HEADERS}
_PIECE = r"\s*(?:[^\s\u2e80-\ud7ff]{1,40}|\S{1,4})|\s+"  # CJK has no spaces
_HEADER_CHARS = 200
_FIELD_CHARS = 1500

_HEADER_WORDS_CHARS = 300  # of each header
_MOST_HOPS = 10

_GRAM_CHARS = 1500  # of the visible text, which is read further as words
_PAIRED_WORDS = 550
_PADDING = b"\n\n\n"  # between fields, so that no 4-gram holds text from two

_U32, _U64 = np.dtype("<u4"), np.dtype("<u8")
# Arrays, because numpy would turn a number into one on every call.
_MIX = np.array(0x9E3779B1, np.uint32)
_MIX64 = np.array(0x9E3779B97F4A7C15, np.uint64)
# Each holds its field, and a salt that gives one 4-gram a different hash in each field.
_MARKS = np.array(
    [field << FIELD_SHIFT | field * 0x2545F49 % (1 << FIELD_SHIFT) for field in Field], np.uint32
)
_ROOM_FOR_THE_FIELD = np.array(32 - FIELD_SHIFT, np.uint32)
_WORD_BYTES = re.sub(rb"[^\w$'\x80-\xff]|_", b"\0", bytes(range(256)))
_LENGTH_MASKS = np.array([256**length - 1 for length in range(9)], dtype=np.uint64)


def extract(message: Message) -> Features:
    found = _hashes(_read(message))
    found.sort()
    distinct = np.empty(len(found), bool)
    distinct[0] = True
    np.not_equal(found[1:], found[:-1], out=distinct[1:])
    return found.compress(distinct)


class Spelling(NamedTuple):
    text: str
    within: str  # the word that a 4-gram starts in, which is easier to read


def spellings(message: Message) -> dict[int, Spelling]:
    """The text behind each of a message's features."""
    reading = _read(message)
    around = [
        piece.strip()
        for text in reading.gram_texts
        for piece in re.findall(_PIECE, text.decode())
        for _ in piece.encode()
    ]
    joined = b"".join(reading.gram_texts)
    grams = [joined[at : at + 4].decode(errors="replace") for at in range(len(joined))]
    body, header_words = (
        re.findall("[^\0]+", letters.decode()) for letters in (reading.body, reading.headers)
    )
    words = [*_with_pairs(body[:_PAIRED_WORDS]), *body, *_with_pairs(reading.names), *header_words]
    spelt = map(Spelling, grams + words, around + words)
    return dict(zip(_hashes(reading).tolist(), spelt, strict=True))


def _with_pairs(words: list[str]) -> list[str]:
    return words + [" ".join(pair) for pair in pairwise(words)]


class _Texts(Struct, frozen=True, gc=False):
    gram_texts: list[bytes]  # one for each field that is cut into 4-grams, in the order of `Field`
    body: bytes  # as `_letters` leaves it
    headers: bytes  # likewise
    names: list[str]


def _read(message: Message) -> _Texts:
    headers = message.headers
    if not (author := message.header("from")).isascii():
        headers = headers | {"from": [legible(author[:_HEADER_WORDS_CHARS])]}

    def lines(names: tuple[str, ...]) -> str:
        found = [f"{n}:{headers[n][0][:_HEADER_CHARS]}" for n in names if n in headers]
        return "\n".join([line.rstrip(". ") for line in found])  # as Sendmail does to an address

    # Without their dates. Junk holds newer mail than the inbox, so today would look like spam.
    hops = [line.rpartition(";")[0] or line for line in headers.get("received", ())]
    subject = legible(message.subject)[:_HEADER_CHARS]
    kinds = [f"{part.kind} {part.filename}" for part in message.parts[:20]]
    texts = (
        "\n".join(hops)[:_FIELD_CHARS],
        subject,
        lines(_ADDRESS_HEADERS),
        lines(_OTHER_HEADERS),
        "".join(kinds + message.tags)[:_FIELD_CHARS],
        message.text[:_GRAM_CHARS],
    )
    names = [name for name in headers if name in _NAME_HASHES]
    values = [subject if name == "subject" else headers[name][0] for name in names]
    worded = " ".join([value[:_HEADER_WORDS_CHARS] for value in values + hops[:_MOST_HOPS]])
    gram_texts = [_PADDING + text.encode() for text in texts]
    return _Texts(gram_texts, _letters(message.text), _letters(worded), names)


def _hashes(reading: _Texts) -> Features:
    """Field by field. A text gives one for each of its bytes, of the four that start there."""
    joined = b"".join([*reading.gram_texts, _PADDING])
    body, header_words = _words(reading.body, reading.headers)
    words = body[:_PAIRED_WORDS]
    names = np.array([_NAME_HASHES[name] for name in reading.names], np.uint32)
    word_pairs, name_pairs = (each[:-1] * _MIX ^ each[1:] for each in (words, names))
    grams = np.ndarray(len(joined) - 3, _U32, joined, 0, 1)
    hashes = np.concatenate((grams, words, word_pairs, body, names, name_pairs, header_words))
    hashes *= _MIX
    hashes >>= _ROOM_FOR_THE_FIELD
    sizes = len(words) + len(word_pairs), len(body), len(names) + len(name_pairs), len(header_words)
    hashes ^= _MARKS.repeat([*map(len, reading.gram_texts), *sizes])
    return hashes


def _letters(text: str) -> bytes:
    """Lower-case UTF-8, with NUL for all that is no part of a word."""
    return text.lower().encode().translate(_WORD_BYTES)


def _words(first: bytes, second: bytes) -> tuple[Features, Features]:
    """A number for each word of two texts, from its first eight bytes, which one read fetches."""
    letters = b"\0".join((b"", first, second, bytes(7)))
    inside = np.frombuffer(letters, np.uint8).astype(bool)
    edges = (inside[1:] != inside[:-1]).nonzero()[0]
    starts = edges[::2]
    words: NDArray[np.uint64] = np.ndarray(len(letters) - 8, _U64, letters, 1, 1)[starts]
    words &= _LENGTH_MASKS.take(edges[1::2] - starts, mode="clip")
    words *= _MIX64
    numbers = words.view(_U32)[1::2]  # the high half, which all eight bytes have stirred
    count = starts.searchsorted(len(first) + 1)
    return numbers[:count], numbers[count:]
