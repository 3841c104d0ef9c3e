"""Mailboxes read over IMAP, for stores that only the server can open.

The server's certificate is always verified. Folders are opened read-only and bodies are peeked
at, so nothing is marked as read. A message is named by UIDVALIDITY and UID: when the first
changes the whole folder is new, and the ledger keeps it from being learned twice.
"""

import contextlib
import re
import shlex
import ssl
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError

from nbmilter.config.retrain import Folders, Imap
from nbmilter.errors import Error
from nbmilter.mail.stored import MAX_MESSAGE_BYTES, Mail, gather
from nbmilter.mailboxes.chunking import batched
from nbmilter.mailboxes.folders import Folder, classify, may_be_junk
from nbmilter.mailboxes.mailbox import HEAD_BYTES, Entry, Marks, entry_key

TIMEOUT_SECONDS = 60
PAUSES = (0, 0.2, 1.0)  # seconds before each attempt
UIDS_PER_SEARCH = 50_000  # imaplib refuses a line of over a million bytes
FLAGS_PER_FETCH = 1000
BODIES_PER_FETCH = 5
HEADS_PER_FETCH = 500

T = TypeVar("T")


class _RefusedError(Error):
    """The server said no, but is still there."""


def mailboxes(settings: Imap, folders: Folders) -> list["ImapMailbox"]:
    server = Server(settings)
    users = [*settings.users, *(_lines(settings.users_file) if settings.users_file else ())]
    lines = _lines(settings.password_file) if settings.password_file else [""]
    if settings.master or settings.token_command:
        if len(lines) != 1:
            raise Error(f"{settings.password_file}: expected one line, the master's password")
        accounts = {user.strip(): lines[0] for user in users}
    elif all(":" in line for line in lines):
        accounts = {user.strip(): secret for user, secret in (x.split(":", 1) for x in lines)}
    else:
        raise Error(f"{settings.password_file}: expected USER:PASSWORD on every line")
    return [ImapMailbox(server, user, secret, folders) for user, secret in accounts.items()]


def _lines(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise Error(f"cannot read {path} as UTF-8 text: {error}") from error
    if not (lines := [line.strip() for line in text.split("\n") if line.strip()]):
        raise Error(f"{path} is empty")
    return lines


def _token(command: str, user: str) -> str:
    """Asked for at each sign-in, since a token may not last a run. No shell sees the name."""
    try:
        words = [word.replace("%u", user) for word in shlex.split(command)]
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise Error(
            f"token_command failed: {getattr(error, 'strerror', type(error).__name__)}"
        ) from None
    if done.returncode or len(done.stdout.split()) != 1:
        why = done.stderr.strip().rpartition("\n")[2][:200] or "it must print the token alone"
        raise Error(f"token_command failed: {why}")
    return done.stdout.strip()


class Server:
    """Makes verified connections. Once it has timed out, the other accounts do not wait too."""

    def __init__(self, settings: Imap) -> None:
        self.settings = settings
        self.port = settings.port or (143 if settings.starttls else 993)
        self._silent = False
        try:
            self._tls = ssl.create_default_context(cafile=settings.ca_file)
        except OSError as error:
            raise Error(f"cannot load the certificates in {settings.ca_file}: {error}") from error

    def connect(self) -> IMAPClient:
        host, starttls = self.settings.host, self.settings.starttls
        if self._silent:
            raise Error(f"{host} does not answer")
        try:
            client = IMAPClient(
                host, self.port, ssl=not starttls, ssl_context=self._tls, timeout=TIMEOUT_SECONDS
            )
            if starttls:
                client.starttls(self._tls)
        except TimeoutError:
            self._silent = True
            raise
        except ssl.SSLCertVerificationError as error:
            raise Error(
                f"the certificate is not trusted ({error.verify_message}): "
                "give the name that it was issued for as host, and its authority as ca_file"
            ) from error
        client.normalise_times = False
        return client


class ImapMailbox:
    def __init__(self, server: Server, user: str, password: str, folders: Folders) -> None:
        self.user = user.lower()
        self.address = f"imap://{user}@{server.settings.host}:{server.port}"
        self.has_junk = self.lacks_keywords = False
        self.unreadable: dict[str, str] = {}
        self.unknown_folders: dict[str, str] = {}
        self._server, self._folders = server, folders
        self._account, self._password = user, password
        self._client: IMAPClient | None = None

    def entries(self, arrivals: Mapping[int, int]) -> list[Entry]:
        with contextlib.closing(self):
            folders = self._ask(partial(_folders, self._folders))
            self.has_junk = Folder.JUNK in folders.values()
            self.unknown_folders = {
                place: place
                for place, folder in folders.items()
                if folder is Folder.KEPT and may_be_junk(re.split("[./]", place), self._folders)
            }
            return [
                entry
                for place, folder in folders.items()
                if folder is not Folder.IGNORED
                for entry in self._ask_about(place, partial(_entries, place, folder))
            ]

    def read(
        self, entries: Sequence[Entry], *, heads: bool = False
    ) -> Iterator[tuple[Entry, Mail]]:
        with contextlib.closing(self):
            for place, group in groupby(entries, lambda entry: entry.place):
                # Once for each connection, since the server may go over the whole folder.
                select = lru_cache(1)(partial(_select, place))
                for batch in batched(group, HEADS_PER_FETCH if heads else BODIES_PER_FETCH):
                    yield from self._ask_about(place, partial(_bodies, select, batch, heads))

    def close(self) -> None:
        if self._client is not None:
            self._client.__exit__(None, None, None)  # signs out if it can, and never raises
            self._client = None

    def _ask_about(self, place: str, question: Callable[[IMAPClient], list[T]]) -> list[T]:
        """A folder that the server refuses gives nothing, and the others are still read."""
        try:
            return self._ask(question)
        except _RefusedError as error:
            self.unreadable.setdefault(place, str(error))
            return []

    def _ask(self, question: Callable[[IMAPClient], T]) -> T:
        """Ask again on a new connection if this one drops."""
        for pause in PAUSES:
            time.sleep(pause)
            try:
                return question(self._client or self._sign_in())
            except (IMAPClientAbortError, OSError) as error:
                self.close()
                failure = error
            except LoginError as error:
                raise Error(f"the server refused: {error}") from error
            except (IMAPClientError, ValueError) as error:  # or a reply that makes no sense
                raise _RefusedError(f"the server refused: {error}") from error
        raise Error(f"the connection failed: {failure}") from failure

    def _sign_in(self) -> IMAPClient:
        command = self._server.settings.token_command
        token = _token(command, self._account) if command else ""
        self._client = self._server.connect()
        if token:
            self._client.oauth2_login(self._account, token)
        elif master := self._server.settings.master:
            self._client.plain_login(master, self._password, self._account)
        else:
            self._client.plain_login(self._account, self._password)
        return self._client


def _folders(settings: Folders, client: IMAPClient) -> dict[str, Folder]:
    _, others, shared = client.namespace() if client.has_capability("NAMESPACE") else ((), (), ())
    not_own = tuple(prefix for prefix, _ in (*(others or ()), *(shared or ())) if prefix)
    folders: dict[str, Folder] = {}
    for raw_flags, delimiter, name in sorted(client.list_folders(), key=lambda row: row[2]):
        flags = [flag.decode().lower() for flag in raw_flags]
        if "\\noselect" in flags or "\\nonexistent" in flags:
            continue
        path = name.split(delimiter.decode()) if delimiter else [name]
        parent = folders.get(name[: -len(path[-1]) - 1]) if len(path) > 1 else None
        if name.startswith(not_own):
            flags = ["\\all"]  # like that folder, it shows mail that is not the user's to judge
        elif parent in (Folder.JUNK, Folder.TRASH, Folder.SENT):
            flags.append(f"\\{parent}")
        folders[name] = classify(path, settings, flags)
    return folders


def _entries(place: str, folder: Folder, client: IMAPClient) -> list[Entry]:
    selected = client.select_folder(place, readonly=True)
    validity, entries, found = selected[b"UIDVALIDITY"], [], set()
    # From the last down, so that mail which is expunged meanwhile makes us miss none.
    for last in range(selected[b"EXISTS"], 0, -UIDS_PER_SEARCH):
        found.update(client.search([f"{max(last - UIDS_PER_SEARCH + 1, 1)}:{last}", "UNDELETED"]))
    for uids in batched(sorted(found), FLAGS_PER_FETCH):
        replies = client.fetch(uids, ["FLAGS", "INTERNALDATE"])
        for uid, reply in replies.items():
            if date := reply.get(b"INTERNALDATE"):
                name = f"{validity}/{uid}"
                marks = Marks.of(str(flag, "latin-1") for flag in reply[b"FLAGS"] if _is_text(flag))
                key = entry_key(place, name, marks)
                entries.append(Entry(key, folder, marks, int(date.timestamp()), place, name))
    return entries


def _is_text(flag: bytes | int | None) -> bool:
    """IMAPClient reads the keywords `7` and `NIL` as a number and as None."""
    return isinstance(flag, bytes)


def _select(place: str, client: IMAPClient) -> int:
    """The folder's UIDVALIDITY."""
    return int(client.select_folder(place, readonly=True)[b"UIDVALIDITY"])


def _bodies(
    select: Callable[[IMAPClient], int], entries: list[Entry], heads: bool, client: IMAPClient
) -> list[tuple[Entry, Mail]]:
    validity = select(client)
    by_uid = {
        int(entry.name.partition("/")[2]): entry
        for entry in entries
        if entry.name.startswith(f"{validity}/")
    }
    section, most = ("[HEADER]", HEAD_BYTES) if heads else ("[]", MAX_MESSAGE_BYTES)
    replies = client.fetch(list(by_uid), [f"BODY.PEEK{section}<0.{most}>"])
    return [
        (by_uid[uid], gather([body], f"{entries[0].place}, UID {uid}"))
        for uid, reply in replies.items()
        if (body := reply.get(f"BODY{section}<0>".encode())) is not None
    ]
