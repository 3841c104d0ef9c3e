"""The bytes of an open file in chunks, expanded if its first bytes show that it is compressed."""

import sys
from collections.abc import Iterator
from importlib import import_module
from io import BufferedReader, RawIOBase
from itertools import chain
from typing import Any, NamedTuple

from nbmilter.errors import UnreadableError
from nbmilter.mail.stored import MAX_MESSAGE_BYTES


class Allowance(NamedTuple):
    """A compressed file may expand to `free` bytes plus MAX_EXPANSION times its size."""

    free: int
    most: int


FROM_THE_ADMINISTRATOR = Allowance(128 << 20, sys.maxsize)
FROM_A_USER = Allowance(1 << 20, MAX_MESSAGE_BYTES)
MAX_EXPANSION = 250
MAX_DICTIONARY_BYTES = 256 << 20  # `xz -9` needs 65 MB
_MOST_IDLE_BYTES = 1 << 20  # that give nothing. bzip2 reads 900 KB before it gives anything.
_LEAST_CHARGE = 100  # for a read, since gzip takes its padding a byte at a time

CHUNK = 1 << 16
ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_DECOMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma", b"(\xb5/\xfd": ZSTD}
_UNREADABLE = {
    b"CRYPTED\x03\x07": "encrypted by Dovecot; use the IMAP source of `retrain`",
    b"Dovecot-LZ4": "in Dovecot's LZ4 format; use the IMAP source of `retrain`",
    b"\xff\xfe": "saved as UTF-16; save the message's original source",
    b"\xfe\xff": "saved as UTF-16; save the message's original source",
    b"\xd0\xcf\x11\xe0": "an Outlook .msg file; save the message as .eml",
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"7z\xbc\xaf": "a 7z archive; unpack it first",
    b"Rar!\x1a": "a RAR archive; unpack it first",
    b"!BDN": "an Outlook .pst file; convert it to mbox, as with readpst",
    b"\x01\x01\x01\x01": "an MMDF mailbox; convert it to mbox",
    b"BABYL OPTIONS": "a Babyl mailbox; convert it to mbox",
    b"2 M1e C": "a dbox file of Dovecot's; use the IMAP source of `retrain`",
}
_TAR_MAGIC = slice(257, 262)


def chunks_of(file: "BufferedReader[Any]", allowance: Allowance) -> Iterator[bytes]:
    """Raises UnreadableError for a format that is known to hold mail in another way."""
    start = file.peek(16)
    chunks = iter(lambda: file.read(CHUNK), b"")
    if start.startswith(tuple(_DECOMPRESSORS)):
        library = _DECOMPRESSORS[next(filter(start.startswith, _DECOMPRESSORS))]
        chunks = _expand(file, library, allowance)
    first = next(chunks, b"")
    if first.startswith(tuple(_UNREADABLE)):
        raise UnreadableError(_UNREADABLE[next(filter(first.startswith, _UNREADABLE))])
    if first[_TAR_MAGIC] == b"ustar" and b"\0" in first[: _TAR_MAGIC.start]:
        raise UnreadableError("a tar archive; unpack it first")
    return chain([first], chunks)


class _Packed(RawIOBase):
    """A compressed file, which has to give something for what is read of it."""

    def __init__(self, file: "BufferedReader[Any]") -> None:
        self._file, self._charged = file, 0
        self.taken = self.given = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto(buffer)
        self.taken += count
        self._charged += max(count, _LEAST_CHARGE)
        if self._charged > _MOST_IDLE_BYTES + 4 * self.given:
            raise UnreadableError("a compressed file that is mostly padding")
        return count


def _expand(file: "BufferedReader[Any]", library: str, allowance: Allowance) -> Iterator[bytes]:
    import lzma
    import zlib

    damage = (OSError, EOFError, zlib.error, lzma.LZMAError, import_module(ZSTD).ZstdError)
    try:
        if library == "lzma":  # `open` takes no limit
            lzma.LZMADecompressor(memlimit=MAX_DICTIONARY_BYTES).decompress(file.peek(CHUNK), 1)
        with import_module(library).open(packed := _Packed(file)) as expanded:
            while chunk := expanded.read(CHUNK):
                packed.given += len(chunk)
                if packed.given > allowance.free + MAX_EXPANSION * packed.taken:
                    raise UnreadableError(f"expands to over {MAX_EXPANSION} times its size")
                if packed.given > allowance.most:
                    raise UnreadableError(f"expands to over {allowance.most >> 20} MB")
                yield chunk
    except (*damage, MemoryError) as error:
        is_greedy = isinstance(error, MemoryError) or "Memory usage limit" in str(error)
        raise UnreadableError(
            "takes too much memory to expand" if is_greedy else "damaged compressed file"
        ) from None
