"""The moves that Dovecot's IMAPSieve hook has dropped in the spool, oldest first.

A file has three lines (the event, the user, the folder moved to) and then the message. Its name
begins with the time, or with a dot while it is being written. config/dovecot/sieve/ writes them.
"""

import contextlib
import os
import pwd
import re
import stat
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from nbmilter.config.retrain import Folders
from nbmilter.errors import UnreadableError
from nbmilter.mail.stored import Mail
from nbmilter.mailboxes.batch import Skipped
from nbmilter.mailboxes.files import open_regular, read_message
from nbmilter.mailboxes.folders import Folder, classify
from nbmilter.mailboxes.mailbox import Marks, user_named

LINE_BYTES = 1000
ABANDONED_SECONDS = 3600  # after which a half-written file is removed


class Move(NamedTuple):
    user: str
    folder: Folder
    marks: Marks
    mail: Mail
    at: float
    place: str  # the folder's name


class Spool:
    """A file that comes after `moves` has begun waits for the next run."""

    def __init__(self, path: Path, folders: Folders) -> None:
        self._path, self._folders = path, folders
        self._names: list[str] = []

    def moves(self, users: Collection[str]) -> Iterator[Move | Skipped]:
        """`users` are the names of the mailboxes, which a move's user is matched to."""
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
                        yield self._read(name, folder, users)
                    elif name[0] == "." and _age(name, folder) > ABANDONED_SECONDS:
                        self._names.append(name)
        finally:
            os.close(folder)

    def empty(self) -> list[str]:
        """Remove what `moves` has given out, once the ledger has it. Return what went wrong."""
        problems = []
        for name in self._names:
            path = self._path / name
            try:
                with contextlib.suppress(FileNotFoundError):
                    (os.rmdir if stat.S_ISDIR(path.lstat().st_mode) else os.unlink)(path)
            except OSError as error:
                problems.append(f"cannot remove {path}: {error.strerror}")
        return problems

    def _read(self, name: str, folder: int, users: Collection[str]) -> Move | Skipped:
        source = str(self._path / name)
        try:
            with open_regular(name, folder) as file:
                lines = [file.readline(LINE_BYTES) for _ in range(3)]
                event, user, place = (line.decode(errors="replace").strip() for line in lines)
                if event not in ("junk", "rescue", "upload") or not user:
                    raise UnreadableError("not written by nbmilter-spool")
                user, status = user_named(user.lower(), users), os.fstat(file.fileno())
                owner = status.st_uid
                if owner not in (0, os.fstat(folder).st_uid) and _is_another_login(owner, user):
                    raise UnreadableError(f"names {user}, but uid {owner} wrote it")
                mail = read_message(file, source)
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
        # A person made this move, so they have seen the message, whatever its flags.
        marks = Marks(read=True, out_of_junk=event == "rescue")
        return Move(user, kind, marks, mail, status.st_mtime, place)


def _is_another_login(owner: int, user: str) -> bool:
    """An account that nobody can log in to, such as vmail, may write for anybody."""
    try:
        shell, named = pwd.getpwuid(owner).pw_shell, pwd.getpwnam(user)
    except (KeyError, ValueError):
        return False
    return named.pw_uid != owner and Path(shell).name not in ("nologin", "false")


def _age(name: str, folder: int) -> float:
    return time.time() - os.lstat(name, dir_fd=folder).st_mtime
