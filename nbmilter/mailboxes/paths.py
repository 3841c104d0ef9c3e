"""Which files a path stands for."""

import os
from collections.abc import Callable, Iterator

STDIN = "-"


def files(path: str, is_wanted: Callable[[os.DirEntry[str]], bool] | None = None) -> Iterator[str]:
    """The path itself, or every wanted file under it that may hold mail, in order of name."""
    if path == STDIN:
        yield path
        return
    try:
        with os.scandir(path) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError:  # it is no folder, or reading it will say what is wrong
        yield path
        return
    folders = {entry.name for entry in entries if entry.is_dir()}
    if "cur" in folders or {"new", "tmp"} <= folders:
        # The rest of a Maildir is indexes, and other folders that need labels of their own.
        entries = [entry for entry in entries if entry.name in ("cur", "new")]
    for entry in entries:
        if entry.name[0] == "." or (is_wanted and not is_wanted(entry)):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from files(entry.path, is_wanted)
        elif entry.is_file():
            yield entry.path


def holds_one_message(path: str) -> bool:
    """Whether its name or place says so, whatever its lines start with."""
    folder, _, name = path.rpartition("/")
    in_maildir = folder.rpartition("/")[2] in ("cur", "new") and name[:1].isdigit()
    return in_maildir or name[-4:].lower() == ".eml"
