"""Installs files, and remembers what it wrote, so that it can tell the administrator's edits."""

import hashlib
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from nbmilter.errors import Error
from nbmilter.setup.plan import Plan

SHIPPED = Path(__file__).parents[1] / "files"
RECEIPT = "/etc/nbmilter/setup.json"

# The files of release 1.0.0, which were copied by hand and have no receipt.
_RELEASED = {
    "d81be80c5ec7ad3f", "0a67cb943bdb80a8", "1bbaf480105941e2", "45040b2567c665f7",
    "c56d9d2144068721", "735ddf102f40789b", "6436a76716d68377", "db0f1312a2b657fb",
    "1a5f840344d7ef44", "9a66c99183f1bd44", "0ab575f90d5d8d91", "2a3c8091dac046e6",
    "2a0dbe0f31fd559c", "b3661353c8cd17ce",
}  # fmt: skip


class Receipt(msgspec.Struct):
    files: dict[str, str] = {}  # the checksum of each, as it was written
    link: str = ""  # the command's, if we made it
    milter: str = ""  # the entry that we added to Postfix's list
    postfix: dict[str, str | None] = {}  # each setting that we changed, as it was before


class Files:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        try:
            self.receipt = msgspec.json.decode(plan.path(RECEIPT).read_bytes(), type=Receipt)
        except FileNotFoundError:
            self.receipt = Receipt()
        except ValueError:
            raise Error(f"{plan.path(RECEIPT)} is damaged; delete it, and run this again") from None

    def install(self, name: str, text: str, mode: int = 0o644) -> bool:
        """Return whether the file will change. One that was edited stays, with ours beside it."""
        path, content = self._plan.path(name), text.encode()
        if not path.exists():
            self._plan.add(f"write {name}", partial(self._write, name, content, mode))
            return True
        present, written = _checksum(path.read_bytes()), self.receipt.files.get(name)
        if present == _checksum(content):
            self.receipt.files[name] = present
        elif present == written or present in _RELEASED:
            self._plan.add(f"upgrade {name}", partial(self._write, name, content, mode))
            return True
        elif written != _checksum(content):
            self._plan.notes.append(
                f"{name} has your edits, and stays. Compare it with {name}.new."
            )
            self.install(f"{name}.new", text)
        return False

    def will_go(self, name: str) -> bool:
        """Whether `remove` leaves no such file."""
        path = self._plan.path(name)
        return not path.exists() or _checksum(path.read_bytes()) == self.receipt.files.get(name)

    def remove(self, name: str) -> None:
        if self.will_go(name):
            self._plan.add(f"delete {name}", partial(self.delete, name))
        else:
            self._plan.notes.append(f"{name} has your edits, and stays.")

    def delete(self, name: str) -> None:
        path = self._plan.path(name)
        path.unlink(missing_ok=True)
        if path.suffix == ".sieve":
            path.with_suffix(".svbin").unlink(missing_ok=True)
        self.receipt.files.pop(name, None)
        if path.parent.name == "nbmilter":
            with suppress(OSError):
                path.parent.rmdir()

    def save(self) -> None:
        """After every step, so that a run that is cut short can be undone or finished."""
        if self.receipt == Receipt():
            self.delete(RECEIPT)
        else:
            _replace(
                self._plan.path(RECEIPT),
                msgspec.json.format(msgspec.json.encode(self.receipt)),
                0o644,
            )

    def _write(self, name: str, content: bytes, mode: int) -> None:
        _replace(self._plan.path(name), content, mode)
        self.receipt.files[name] = _checksum(content)


def shipped(name: str) -> str:
    return (SHIPPED / name).read_text(encoding="utf-8")


def _replace(path: Path, content: bytes, mode: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.unfinished")
    draft.write_bytes(content)
    draft.chmod(mode)
    draft.replace(path)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
