"""Opening files as root in folders that users control.

Every step is taken from an open folder and follows no link, so swapping a name for a link
between two steps leads nowhere.
"""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path

from nbmilter.errors import UnreadableError
from nbmilter.mail.stored import MAX_MESSAGE_BYTES, Mail, as_it_is
from nbmilter.mailboxes.mailbox import HEAD_BYTES
from nbmilter.mailboxes.reading import messages_in
from nbmilter.mailboxes.unpacking import FROM_A_USER, chunks_of

TOO_LARGE = f"larger than {MAX_MESSAGE_BYTES >> 20} MB"
_FOLDER = os.O_RDONLY | os.O_DIRECTORY


@contextlib.contextmanager
def open_folder(path: str | Path, within: int | None = None) -> Iterator[int]:
    """The folder at an absolute path, or at a path below the open folder `within`.

    Above the last name of an absolute path, a link that no user can have made is followed.
    """
    names = Path(path).parts
    descriptor = os.open(".", _FOLDER, dir_fd=within) if within is not None else None
    try:
        for position, name in enumerate(names, 1):
            trusted = within is None and position < len(names) and _is_ours(name, descriptor)
            flags = os.O_PATH | os.O_DIRECTORY if position < len(names) else _FOLDER
            parent = descriptor
            descriptor = os.open(name, flags | (0 if trusted else os.O_NOFOLLOW), dir_fd=parent)
            if parent is not None:
                os.close(parent)
        assert descriptor is not None
        yield descriptor
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _is_ours(name: str, folder: int | None) -> bool:
    """Whether the name and its folder both belong to root or to whoever runs this."""
    paths = (name, ".") if folder is not None else (name,)
    return all(os.lstat(path, dir_fd=folder).st_uid in (0, os.geteuid()) for path in paths)


def read_message(file: BufferedReader, source: str) -> Mail:
    """A sparse file of any size costs its owner nothing, so a huge one is not read."""
    if os.fstat(file.fileno()).st_size > MAX_MESSAGE_BYTES:
        raise UnreadableError(TOO_LARGE)
    return next(messages_in(chunks_of(file, FROM_A_USER), source))


def read_head(file: BufferedReader, source: str) -> Mail:
    return as_it_is([next(chunks_of(file, FROM_A_USER), b"")[:HEAD_BYTES]], source)


def open_regular(name: str, within: int) -> BufferedReader:
    """Raises FileNotFoundError for a link, a pipe or a device too."""
    try:
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=within)
    except OSError as error:
        if error.errno not in (errno.ELOOP, errno.ENXIO):
            raise
    else:
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            return open(descriptor, "rb")
        os.close(descriptor)
    raise FileNotFoundError(errno.ENOENT, "not a regular file", name)
