"""The bytes of an open file in chunks, expanded if its first bytes show that it is compressed."""

import sys
from collections.abc import Iterator
from importlib import import_module
from io import BufferedReader
from typing import Any, BinaryIO

from nbmilter.errors import UnreadableError

FREE_EXPANSION = 128 << 20  # past this, a compressed file may expand MAX_EXPANSION times
MAX_EXPANSION = 250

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
}
_MAGIC = (*_DECOMPRESSORS, *_UNREADABLE)


def chunks_of(file: "BufferedReader[Any]") -> Iterator[bytes]:
    start = file.peek(16)
    if not start.startswith(_MAGIC):
        return iter(lambda: file.read(CHUNK), b"")
    magic = next(filter(start.startswith, _MAGIC))
    if magic in _UNREADABLE:
        raise UnreadableError(_UNREADABLE[magic])
    return _expand(file, _DECOMPRESSORS[magic])


def _expand(file: BinaryIO, library: str) -> Iterator[bytes]:
    import lzma
    import zlib

    damage = (OSError, EOFError, zlib.error, lzma.LZMAError, import_module(ZSTD).ZstdError)
    try:
        with import_module(library).open(file) as expanded:
            while chunk := expanded.read(CHUNK):
                packed = file.tell() if file.seekable() else FREE_EXPANSION
                if expanded.tell() > FREE_EXPANSION + MAX_EXPANSION * packed:
                    raise UnreadableError(f"expands to over {MAX_EXPANSION} times its size")
                yield chunk
    except damage:
        raise UnreadableError("damaged compressed file") from None
