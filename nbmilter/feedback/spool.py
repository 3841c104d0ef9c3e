"""The moves that Dovecot's IMAPSieve hook has dropped in the spool, oldest first.

A file has three lines (the event, the user, the folder moved to) and then the message. Its name
begins with the time, or with a dot while it is being written. config/dovecot/sieve/ writes them.
"""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from nbmilter.batch import Skipped
from nbmilter.config.retrain import Folders
from nbmilter.errors import Error
from nbmilter.feedback.files import open_regular
from nbmilter.feedback.folders import Folder, classify
from nbmilter.feedback.mailbox import Marks
from nbmilter.sources import Mail, UnreadableError, read_file

LINE_BYTES = 1000
ABANDONED_SECONDS = 3600  # after which a half-written file is removed


class Move(NamedTuple):
    user: str
    folder: Folder
    marks: Marks
    mail: Mail


class Spool:
    """A file that comes after `moves` has begun waits for the next run."""

    def __init__(self, path: Path, folders: Folders) -> None:
        self._path, self._folders = path, folders
        self._names: list[str] = []

    def moves(self) -> Iterator[Move | Skipped]:
        try:
            folder = os.open(self._path, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            return
        except OSError as error:
            yield Skipped(str(self._path), f"cannot read the spool: {error.strerror}")
            return
        try:
            for name in sorted(os.listdir(folder)):
                with contextlib.suppress(FileNotFoundError):
                    if name[0].isdigit():
                        yield self._read(name, folder)
                    elif name[0] == "." and _age(name, folder) > ABANDONED_SECONDS:
                        self._names.append(name)
        finally:
            os.close(folder)

    def empty(self) -> None:
        """Remove what `moves` has given out. Call it once the ledger has them."""
        try:
            for name in self._names:
                (self._path / name).unlink(missing_ok=True)
        except OSError as error:
            raise Error(f"cannot remove {error.filename}: {error.strerror}") from error

    def _read(self, name: str, folder: int) -> Move | Skipped:
        source = str(self._path / name)
        try:
            with open_regular(name, folder) as file:
                lines = [file.readline(LINE_BYTES) for _ in range(3)]
                event, user, place = (line.decode(errors="replace").strip() for line in lines)
                if event not in ("junk", "rescue", "upload") or not user:
                    raise UnreadableError("not written by nbmilter-spool")
                mail = next(read_file(file, source))
        except FileNotFoundError as error:
            os.lstat(name, dir_fd=folder)  # raises, unless it is there as a link or a pipe
            self._names.append(name)
            return Skipped(source, str(error.strerror))
        except OSError as error:
            return Skipped(source, str(error.strerror))
        except UnreadableError as reason:
            self._names.append(name)
            return Skipped(source, str(reason))
        self._names.append(name)
        flags = ["\\Junk"] if event == "junk" else []
        kind = classify(re.split(r"[./]", place), self._folders, flags)
        return Move(user.lower(), kind, Marks(out_of_junk=event == "rescue"), mail)


def _age(name: str, folder: int) -> float:
    return time.time() - os.lstat(name, dir_fd=folder).st_mtime
