"""From paths to messages: files, mboxes, Maildirs, folders and standard input.

Everything is streamed, so memory does not depend on the size of a file or of a message.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from importlib import import_module
from io import BufferedReader, FileIO
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, BinaryIO, NamedTuple

from nbmilter.errors import Error
from nbmilter.mail.excerpt import PART_BYTES, Excerpt, Raw
from nbmilter.mail.identity import BodyDigest

STDIN = "-"
FREE_EXPANSION = 128 << 20  # past this, a compressed file may expand MAX_EXPANSION times
MAX_EXPANSION = 250

_CHUNK = 1 << 16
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
# A sentence may start with "From" too, but not go on with a time and then a header.
_SEPARATOR = re.compile(rb"\nFrom \S*(?: .{0,99}\d:\d\d.{0,99})? *\r?\n(?=[!-9;-~]{1,99}:)")
_LONGEST_SEPARATOR = 1000


class Mail(NamedTuple):
    source: str  # the path, and for a later message of an mbox `path:N`
    raw: Raw
    streamed_digest: bytes | None  # of a body too long for `raw` to be sure of holding

    @property
    def body_digest(self) -> bytes:
        return self.streamed_digest or BodyDigest(self.raw.data).close()


class UnreadableError(Error):
    """Its text is the reason alone, so that files can be counted by it."""


def files(path: str) -> Iterator[str]:
    """The path itself, or every file under it that may hold mail, in order of name."""
    if path == STDIN or not os.path.isdir(path):
        yield path
        return
    with os.scandir(path) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    is_maildir = any(entry.name in ("cur", "new") and entry.is_dir() for entry in entries)
    for entry in entries:
        if is_maildir:  # the rest is indexes, and other folders that need labels of their own
            if entry.name in ("cur", "new"):
                yield from files(entry.path)
        elif entry.name[0] != "." and (entry.is_file() or entry.is_dir(follow_symlinks=False)):
            yield from files(entry.path) if entry.is_dir() else (entry.path,)


def holds_one_message(path: str) -> bool:
    """Whether its name or place says so, whatever its lines start with."""
    folder, _, name = path.rpartition("/")
    in_maildir = folder.rpartition("/")[2] in ("cur", "new") and name[:1].isdigit()
    return in_maildir or name[-4:].lower() == ".eml"


def read(path: str) -> Iterator[Mail]:
    """The messages in one file."""
    try:
        with BufferedReader(FileIO(0, closefd=False) if path == STDIN else FileIO(path)) as file:
            yield from read_file(file, path, split=not holds_one_message(path))
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from None


def read_file(file: "BufferedReader[Any]", source: str, *, split: bool = False) -> Iterator[Mail]:
    """The message in an open file, or with `split` each message if the file is an mbox."""
    chunks = _chunks(file)
    first = next(chunks, b"").removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")
    if not first:
        raise UnreadableError("empty")
    if b"\r" in first[:1000] and b"\n" not in first:  # the line ends of old Macs
        first, chunks = first.replace(b"\r", b"\n"), (c.replace(b"\r", b"\n") for c in chunks)
    if not first.startswith(b"From ") or first.startswith(b"From :"):
        yield gather(chain([first], chunks), source)
        return
    chunks = chain([first.partition(b"\n")[2]], chunks)
    if not split:
        yield gather(chunks, source)
        return
    for number, pieces in groupby(_numbered(chunks), itemgetter(0)):
        name = source if number == 1 else f"{source}:{number}"
        yield gather((piece.replace(b"\n>From ", b"\nFrom ") for _, piece in pieces), name)


def gather(chunks: Iterable[bytes], source: str) -> Mail:
    """One message, from its bytes."""
    excerpt, chunks = Excerpt(), filter(None, chunks)
    first, second = next(chunks, b""), next(chunks, b"")
    excerpt.feed(first)
    if not second and len(first) <= PART_BYTES:
        return Mail(source, excerpt.close(), None)
    body = BodyDigest(first)
    for chunk in chain([second], chunks):
        excerpt.feed(chunk)
        body.feed(chunk)
    return Mail(source, excerpt.close(), body.close())


def _chunks(file: "BufferedReader[Any]") -> Iterator[bytes]:
    start = file.peek(16)
    if not start.startswith(_MAGIC):
        return iter(lambda: file.read(_CHUNK), b"")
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
            while chunk := expanded.read(_CHUNK):
                packed = file.tell() if file.seekable() else FREE_EXPANSION
                if expanded.tell() > FREE_EXPANSION + MAX_EXPANSION * packed:
                    raise UnreadableError(f"expands to over {MAX_EXPANSION} times its size")
                yield chunk
    except damage:
        raise UnreadableError("damaged compressed file") from None


def _numbered(chunks: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    """The pieces of an mbox, each with the number of the message that it belongs to."""
    number, rest = 1, b""
    for chunk in chunks:
        *finished, rest = _SEPARATOR.split(rest + chunk)
        for piece in finished:
            yield number, piece
            number += 1
        if len(rest) > _CHUNK:  # hold back what may be the start of a separator
            end = rest.rfind(b"\n", -2 * _LONGEST_SEPARATOR, -_LONGEST_SEPARATOR)
            end = end if end > 0 else -_LONGEST_SEPARATOR
            yield number, rest[:end]
            rest = rest[end:]
    yield number, rest
