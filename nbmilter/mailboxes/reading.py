"""From paths to messages: files, mboxes, Maildirs, folders and standard input.

Everything is streamed, so memory does not depend on the size of a file or of a message.
"""

from collections.abc import Iterator
from io import BufferedReader, FileIO
from itertools import chain
from typing import Any

from nbmilter.errors import UnreadableError
from nbmilter.mail.stored import Mail, gather
from nbmilter.mailboxes import mbox
from nbmilter.mailboxes.paths import STDIN, holds_one_message
from nbmilter.mailboxes.unpacking import chunks_of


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
