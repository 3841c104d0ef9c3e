"""The kinds of value that settings have, beyond numbers and text.

Each is built from what the administrator typed, and raises ValueError saying what is allowed.
"""

import re

import msgspec

_TCP_SPELLINGS = (
    re.compile(r"(?:inet6?:)?(?:\[(?P<bracketed>[^]]+)\]|(?P<host>[\w.-]+)):(?P<port>\d+)"),
    re.compile(r"inet6?:(?P<port>\d+)@(?:\[(?P<bracketed>[^]]+)\]|(?P<host>[\w.:-]+))"),
)


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A mapping in the file. An unknown key is a mistake."""


class Address:
    """Where a socket is: a `path`, or a `host` and `port`. Printed in Postfix's spelling."""

    path = host = ""
    port = 0

    def __init__(self, text: str) -> None:
        if unix := re.fullmatch(r"(?:unix:|local:|(?=/))(.+)", text):
            self.path = unix[1]
            return
        for spelling in _TCP_SPELLINGS:
            if (tcp := spelling.fullmatch(text)) and 0 < int(tcp["port"]) < 65536:
                self.host, self.port = tcp["bracketed"] or tcp["host"], int(tcp["port"])
                return
        raise ValueError(
            f"{text!r} is not inet:HOST:PORT, inet:[IPV6]:PORT, inet:PORT@HOST or unix:PATH"
        )

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"unix:{self.path}" if self.path else f"inet:{host}:{self.port}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Address) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


class FileMode(int):
    """Permission bits, typed in octal."""

    def __new__(cls, text: str | int) -> "FileMode":
        if isinstance(text, int):  # as pickle rebuilds it
            return super().__new__(cls, text)
        if not re.fullmatch(r"(0o?)?[0-7]{3}", text):
            raise ValueError(f"{text!r} is not an octal mode such as 0660")
        return super().__new__(cls, text, 8)
