"""The `retrain` section of the settings. docs/training.md describes it."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from nbmilter.config.values import Section

Positive = Annotated[int, Meta(ge=1)]


class Imap(Section, frozen=True):
    host: str
    password_file: Path | None = None
    token_command: str | None = None
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    starttls: bool = False
    ca_file: Path | None = None
    master: str | None = None
    users: tuple[str, ...] = ()
    users_file: Path | None = None

    def __post_init__(self) -> None:
        if bool(self.password_file) == bool(self.token_command) or (
            self.master and self.token_command
        ):
            raise ValueError("give password_file, or else token_command and no master")
        if bool(self.master or self.token_command) != bool(self.users or self.users_file):
            raise ValueError(
                "give master or token_command together with users or users_file, "
                "or none of them and USER:PASSWORD lines in password_file"
            )


class Folders(Section, frozen=True):
    junk: tuple[str, ...] = ()
    trash: tuple[str, ...] = ()
    sent: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()


class Keep(Section, frozen=True):
    at_most: Positive = 20_000


class Retrain(Section, frozen=True):
    maildirs: tuple[Path, ...] = ()  # patterns
    imap: tuple[Imap, ...] = ()
    spool: Path = Path("/var/spool/nbmilter")
    folders: Folders = Folders()
    ignore_users: tuple[str, ...] = ("abuse", "postmaster")
    keep: Keep = Keep()
