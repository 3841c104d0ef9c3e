"""The state folder. New files go to its owner, whoever writes them, and are closed to others."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nbmilter.errors import Error

SCRATCH = ".nbmilter-"  # starts the name of a folder that lasts while its `lock` is held
_UNFINISHED = ".unfinished-"


def prepare(state: Path) -> None:
    """Make sure that the folder is there and can be written."""
    try:
        state.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Error(f"cannot create the state folder {state}: {error.strerror}") from None
    if not os.access(state, os.W_OK | os.X_OK):
        raise Error(f"cannot write to the state folder {state}; run this as its owner or as root")


def prepare_below(folder: Path) -> None:
    """Make a folder in the state, unless it is there. It must be no link, since root may write."""
    folder.mkdir(0o700, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        _hand_over(descriptor, folder.parent, 0o2770)
    finally:
        os.close(descriptor)


def open_owned(path: Path) -> BinaryIO:
    """Open a file of the state for update, creating it if need be."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    if not os.fstat(descriptor).st_size:
        _hand_over(descriptor, path.parent)
    return open(descriptor, "r+b")


@contextmanager
def holding(lock: Path) -> Iterator[None]:
    """Wait for whoever else holds this file of the state."""
    with open_owned(lock) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:  # closing would not release it if a process was forked meanwhile
            fcntl.flock(file, fcntl.LOCK_UN)


@contextmanager
def locked(state: Path) -> Iterator[None]:
    """Wait to be the only writer, and clear up after any that was killed."""
    with holding(state / "lock"):
        for leftover in state.glob(f"{_UNFINISHED}*"):
            leftover.unlink(missing_ok=True)
        sweep(state)
        yield


def sweep(parent: Path) -> None:
    """Remove the scratch folders of commands that were killed."""
    for folder in parent.glob(f"{SCRATCH}*"):
        with (
            suppress(OSError),
            open(os.open(folder / "lock", os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as lock,
        ):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` whole when the block ends well, or not at all."""
    descriptor, name = tempfile.mkstemp(prefix=_UNFINISHED, dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            _hand_over(descriptor, path.parent)
            yield file
            sync(file)
        os.replace(name, path)
    finally:
        Path(name).unlink(missing_ok=True)


def sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def _hand_over(descriptor: int, state: Path, most_open: int = 0o660) -> None:
    folder = state.stat()
    with suppress(PermissionError):  # only root can give a file away
        os.fchmod(descriptor, folder.st_mode & most_open)
        os.fchown(descriptor, folder.st_uid if os.geteuid() == 0 else -1, folder.st_gid)
