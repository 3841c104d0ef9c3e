"""From paths to messages: files, mboxes, Maildirs, folders and standard input.

Everything is streamed, so memory does not depend on the size of a file or of a message.
"""

from collections.abc import Iterable, Iterator
from io import BufferedReader, FileIO
from itertools import chain
from typing import Any, NamedTuple

from nbmilter.errors import UnreadableError
from nbmilter.mail.excerpt import PART_BYTES, Excerpt, Raw
from nbmilter.mail.identity import BodyDigest
from nbmilter.sources import mbox
from nbmilter.sources.paths import STDIN, holds_one_message
from nbmilter.sources.unpacking import chunks_of


class Mail(NamedTuple):
    source: str  # the path, and for a later message of an mbox `path:N`
    raw: Raw
    streamed_digest: bytes | None  # of a body too long for `raw` to be sure of holding

    @property
    def body_digest(self) -> bytes:
        return self.streamed_digest or BodyDigest(self.raw.data).close()


def read(path: str) -> Iterator[Mail]:
    """The messages in one file."""
    try:
        with BufferedReader(FileIO(0, closefd=False) if path == STDIN else FileIO(path)) as file:
            yield from read_file(file, path, split=not holds_one_message(path))
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from None


def read_file(file: "BufferedReader[Any]", source: str, *, split: bool = False) -> Iterator[Mail]:
    """The message in an open file, or with `split` each message if the file is an mbox."""
    chunks = chunks_of(file)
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
    for number, message in enumerate(mbox.messages(chunks), 1):
        yield gather(message, source if number == 1 else f"{source}:{number}")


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
