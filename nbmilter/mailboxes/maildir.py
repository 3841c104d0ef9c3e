"""Mailboxes read from disk: Maildir++ (`.Junk`, `.INBOX.Junk`) and plain nested folders.

Nothing is written or renamed. Only regular files in `cur` and `new` are messages.
"""

import contextlib
import glob
import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import groupby
from pathlib import Path

from nbmilter.config.retrain import Folders
from nbmilter.errors import Error, UnreadableError
from nbmilter.mail.stored import Mail
from nbmilter.mailboxes.batch import Skipped
from nbmilter.mailboxes.files import open_folder, open_regular, read_head, read_message
from nbmilter.mailboxes.folders import Folder, classify, decoded_name, may_be_junk
from nbmilter.mailboxes.mailbox import Entry, Marks, entry_key

MAX_DEPTH = 30  # of nested folders
KEYWORDS_BYTES = 64 * 1024

_USUAL_NAMES = ("maildir", ".maildir", "mail")
_MAIL_FOLDER = re.compile(r"(?i)\..*|e?mail(s|dir|box)?")
_HOME_ENDS = "/./"  # in an address, which must tell whose it is when the pattern has gone
_VARIABLE = re.compile(r"%(?:(-?\d+)\.)?(-?\d+)?([LUMNR]*)([undh])")
_DOMAIN = re.compile(r"([a-z0-9-]+\.)+[a-z][a-z0-9-]+")
_FLAGS = {"S": "\\Seen", "R": "\\Answered", "T": "\\Deleted"}
_SHARED_OR_VIRTUAL = {"dovecot-shared", "dovecot-virtual"}


def mailboxes(pattern: Path, folders: Folders) -> list["Maildir"]:
    """One for each folder that the pattern matches. As in Dovecot, `:CONTROL=PATH` may follow."""
    text, _, control = str(pattern).partition(":CONTROL=")
    text = os.path.abspath(text)
    above, name = os.path.split(text)
    if os.path.isdir(text):
        matches, text = [text], ""  # nothing in it is a wildcard
    elif glob.has_magic(name):
        matches = glob.glob(text)
    else:  # glob itself would pass over a home that cannot be entered, and say nothing
        matches = [os.path.join(home, name) for home in glob.glob(above)]
    if not (paths := sorted(filter(_may_be_folder, map(Path, matches)))):
        raise Error(f"{pattern}: matches no folder that this user can see")
    if not any(map(_may_hold_mail, paths)):
        raise Error(f"{pattern}: matches no Maildir, which is a folder with cur or new in it")
    return [Maildir(_address(path, Path(text)), folders, control) for path in paths]


def _may_be_folder(path: Path) -> bool:
    try:
        return stat.S_ISDIR(path.stat().st_mode)
    except OSError as error:
        return isinstance(error, PermissionError)


def _may_hold_mail(path: Path) -> bool:
    errors: list[OSError] = []
    for folder, below, _ in os.walk(path, onerror=errors.append):
        if not {"cur", "new", "dbox-Mails"}.isdisjoint(below):
            return True
        if len(Path(folder).parts) - len(path.parts) >= MAX_DEPTH:
            below.clear()
    return bool(errors)


def _address(path: Path, pattern: Path) -> str:
    """The path, marked where the last wildcard shows a home that the path alone does not."""
    wild = [number for number, part in enumerate(pattern.parts, 1) if glob.has_magic(part)]
    if not wild or wild[-1] >= len(_home(str(path)).parts):
        return str(path)
    home, below = Path(*path.parts[: wild[-1]]), path.parts[wild[-1] :]
    marked = f"{home}{_HOME_ENDS}{Path(*below)}"
    # /var/vmail/*/info and /disk*/ann spell the user out, below the wildcard.
    loses_domain = "@" in owner(str(path)) and "@" not in owner(marked)
    is_spelt_out = loses_domain or pattern.parts[wild[-1] - 1] != "*"
    return str(path) if is_spelt_out and not _MAIL_FOLDER.fullmatch(below[0]) else marked


def _home(address: str) -> Path:
    above, marked, _ = address.partition(_HOME_ENDS)
    path = Path(above)
    return path.parent if not marked and path.name.lower() in _USUAL_NAMES else path


def _user(name: str, above: str) -> str:
    return (f"{name}@{above}" if "@" not in name and _DOMAIN.fullmatch(above) else name).lower()


def owner(address: str) -> str:
    """The user whose mail this is: /home/ann/Maildir is ann, and example.org/ann adds a domain."""
    home = _home(address)
    return _user(home.name, home.parent.name)


def _expanded(control: str, home: Path) -> Path:
    """With Dovecot's variables for the user, and ~ for the home."""
    # Dovecot knows the domain of example.org/a/ann, though our name for the user lacks it.
    user = _user(home.name, next((x.name for x in home.parents if len(x.name) > 2), ""))
    name, _, domain = user.partition("@")
    values = {"u": user, "n": name, "d": domain, "h": str(home)}

    def value(found: re.Match[str]) -> str:
        return _modified_value(values[found[4]], int(found[1] or 0), int(found[2] or 0), found[3])

    return Path(_VARIABLE.sub(value, re.sub("^~", "%h", control))).absolute()


def _modified_value(text: str, offset: int, width: int, modifiers: str) -> str:
    """As `%OFFSET.WIDTH` and these letters change a variable in Dovecot 2.3."""
    for letter in modifiers:
        digest = hashlib.md5(os.fsencode(text), usedforsecurity=False).hexdigest()
        if letter == "N":  # it takes the numbers for its own: how many digits, and how many values
            text = f"{int(digest[:16], 16) % (width or 2**32):x}".zfill(offset)
            offset = width = 0
        else:
            text = {"L": text.lower(), "U": text.upper(), "R": text[::-1], "M": digest}[letter]
    return text[offset:][: width or None]


class Maildir:
    def __init__(self, address: str, folders: Folders, control: str = "") -> None:
        self.user, self.address = owner(address), address
        self.has_junk = self.lacks_keywords = False
        self.unreadable: dict[str, str] = {}
        self.unknown_folders: dict[str, str] = {}
        self._settings = folders
        self._control = _expanded(control, _home(address)) if control else None

    def entries(self, arrivals: Mapping[int, int]) -> list[Entry]:
        entries: list[Entry] = []
        with self._open() as root:
            for place, descriptor, folder in self._folders(root, Path()):
                with self._trying(str(place)):
                    entries += _entries(
                        place,
                        descriptor,
                        folder,
                        arrivals,
                        partial(self._keywords, place, descriptor),
                    )
        return entries

    def _keywords(self, place: Path, descriptor: int) -> dict[str, str]:
        """By their letters. Under CONTROL, Dovecot gives the inbox a folder too."""
        places = [place] if place.name else [Path(".INBOX"), Path("INBOX"), place]
        for path in [self._control / each for each in places] if self._control else [None]:
            with (
                contextlib.suppress(FileNotFoundError, NotADirectoryError),
                open_folder(path) if path else contextlib.nullcontext(descriptor) as folder,
                open_regular("dovecot-keywords", folder) as file,
            ):
                lines = re.findall(
                    r"(?m)^(\d\d?) (\S+)", file.read(KEYWORDS_BYTES).decode("latin-1")
                )
                return {chr(ord("a") + int(number)): keyword for number, keyword in lines}
        self.lacks_keywords = True
        return {}

    def read(
        self, entries: Sequence[Entry], *, heads: bool = False
    ) -> Iterator[tuple[Entry, Mail | Skipped]]:
        with self._open() as root:
            for place, group in groupby(entries, lambda entry: entry.place):
                with self._trying(place), open_folder(place, root) as folder:
                    for entry in group:
                        with self._trying(place):
                            yield entry, _read(entry.name, folder, f"{place}/{entry.name}", heads)

    @contextlib.contextmanager
    def _trying(self, place: str) -> Iterator[None]:
        """Go on without what has gone, or cannot be read."""
        try:
            yield
        except FileNotFoundError:
            pass
        except OSError as error:
            self.unreadable.setdefault(place, f"cannot read {error.filename}: {error.strerror}")

    @contextlib.contextmanager
    def _open(self) -> Iterator[int]:
        try:
            with open_folder(self.address) as root:
                yield root
        except NotADirectoryError as error:
            raise Error(
                f"{error.filename} is a link, which is not followed: give the real path"
            ) from error
        except OSError as error:
            raise Error(f"cannot read {error.filename}: {error.strerror}") from error

    def _folders(self, descriptor: int, place: Path) -> Iterator[tuple[Path, int, Folder]]:
        """Those that are listed, here and below."""
        with os.scandir(descriptor) as listing:
            is_folder = {item.name: item.is_dir(follow_symlinks=False) for item in listing}
        if "dbox-Mails" in is_folder:
            raise Error("this is a dbox store, which only Dovecot can read: use retrain.imap")
        shared = ["\\All"] if not _SHARED_OR_VIRTUAL.isdisjoint(is_folder) and place.name else []
        if is_folder.get("cur") or is_folder.get("new"):
            if place.name.startswith(".") and place.parent not in (Path(), Path("Maildir")):
                self._expect_one_mailbox(place)
            folder = classify(_levels(place), self._settings, shared)
            self.has_junk |= folder is Folder.JUNK
            if folder is Folder.KEPT and may_be_junk(_levels(place), self._settings):
                name = "/".join(_levels(place))
                self.unknown_folders |= {str(place / part): name for part in ("new", "cur")}
            if folder is not Folder.IGNORED:
                yield place, descriptor, folder
        if len(place.parts) >= MAX_DEPTH:
            return
        for name in sorted(is_folder.keys() - {"cur", "new", "tmp"}):
            if is_folder[name] and not name.startswith(".."):  # that is a folder being deleted
                with self._trying(str(place / name)), open_folder(name, descriptor) as below:
                    yield from self._folders(below, place / name)

    def _expect_one_mailbox(self, nested: Path) -> None:
        """A Maildir++ folder this deep suggests that the pattern stops a level short."""
        if not os.path.lexists(Path(self.address, "cur")):
            raise Error(f"not a Maildir, though {nested.parent} in it is: lengthen the pattern")


def _levels(place: Path) -> list[str]:
    parts = place.parts[1:] if place.parts[:1] == ("Maildir",) else place.parts
    names = [name for part in parts for name in (part[1:].split(".") if part[0] == "." else [part])]
    return [decoded_name(name) for name in names]


def _entries(
    place: Path,
    descriptor: int,
    folder: Folder,
    arrivals: Mapping[int, int],
    keywords: Callable[[], dict[str, str]],
) -> Iterator[Entry]:
    @cache
    def marks_of(letters: str) -> Marks:
        # Read after the listing, since Dovecot names a new keyword before it uses the letter.
        flags = _FLAGS if letters.isupper() or not letters else _FLAGS | keywords()
        return Marks.of(flags[letter] for letter in letters if letter in flags)

    folder_name = str(place)
    for part in ("new", "cur"):  # in this order, a message that is moved on is not missed
        where = str(place / part)
        with (
            contextlib.suppress(FileNotFoundError, NotADirectoryError),
            open_folder(part, descriptor) as files,
        ):
            for item in list(os.scandir(files)):
                unique, _, letters = item.name.partition(":2,")
                marks = marks_of(letters)
                if marks.deleted or unique[:1] == "." or not item.is_file(follow_symlinks=False):
                    continue
                key = entry_key(folder_name, unique, marks)
                if arrived := arrivals.get(key) or _modified(item):
                    yield Entry(key, folder, marks, arrived, where, item.name)


def _modified(item: os.DirEntry[str]) -> int | None:
    try:
        return min(max(int(item.stat(follow_symlinks=False).st_mtime), 1), 2**40)
    except FileNotFoundError:
        return None


def _read(name: str, folder: int, source: str, heads: bool) -> Mail | Skipped:
    try:
        with open_regular(name, folder) as file:
            return (read_head if heads else read_message)(file, source)
    except UnreadableError as reason:
        return Skipped(source, str(reason))
