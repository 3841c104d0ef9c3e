"""Lists of networks and of addresses. A look-up costs about the same however long they are.

Each is built from entries as people type them, and raises ValueError saying what is wrong with one.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address, IPv6Address, ip_network
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from nbmilter.mail import address

IP = IPv4Address | IPv6Address

_DOMAIN = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[\w.:]+\]", re.ASCII)
_LIKE_AN_ENTRY = re.compile(r"@|\.\w|::|:\w+:\w+:")  # lines above the first such are a title
_COMMENT = re.compile(r"(^|\s)#.*")


class Entry(NamedTuple):
    text: str
    place: str = ""  # its file and line, if it is not in the configuration itself

    def mistake(self, problem: object) -> ValueError:
        return ValueError(f"{self.place}{problem}")


def entries(value: object, folder: Path) -> Iterator[Entry]:
    """An entry that starts with `/`, `./` or `../` is a file, and stands for those in it."""
    if _is_file(value):
        value = [value]
    if not isinstance(value, list | None):
        raise ValueError("expected a list, such as [first, second], or the path of a file")
    for item in value or ():
        if _is_file(item):
            yield from _read(folder / item)
        elif isinstance(item, str):
            yield Entry(item)
        elif item is not None:
            raise ValueError(f"{item} is not text: put it in quotes")


def _is_file(value: object) -> bool:
    return isinstance(value, str) and value.startswith(("/", "./", "../"))


def _read(path: Path) -> Iterator[Entry]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as that") from None
    lines = enumerate([_COMMENT.sub("", line) for line in text.splitlines()], 1)
    for number, line in dropwhile(lambda numbered: not _LIKE_AN_ENTRY.search(numbered[1]), lines):
        for cell in re.split(r"[,;\t]", line):
            if cell := cell.strip().strip('"').strip():
                yield Entry(cell, f"{path}, line {number}: ")


class Networks:
    """IP addresses and CIDR ranges. IPv6 may be in brackets, as in Postfix's `mynetworks`."""

    def __init__(self, typed: Iterable[Entry] = ()) -> None:
        self._edges: list[int] = []  # where a range starts, where it has ended, and so on
        for start, end in sorted(map(_range, typed)):
            if self._edges and start <= self._edges[-1]:
                self._edges[-1] = max(self._edges[-1], end)
            else:
                self._edges += start, end

    def __contains__(self, client: IP | None) -> bool:
        if not self._edges or client is None:
            return False
        return bisect_right(self._edges, _number(client)) % 2 == 1

    def __bool__(self) -> bool:
        return bool(self._edges)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Networks) and self._edges == other._edges

    def __hash__(self) -> int:
        return len(self._edges)


def _range(entry: Entry) -> tuple[int, int]:
    try:
        network = ip_network(entry.text.strip().replace("[", "").replace("]", ""))
    except ValueError as error:
        raise entry.mistake(error) from None
    start = _number(network.network_address)
    return start, start + (1 << network.max_prefixlen - network.prefixlen)


def _number(client: IP) -> int:
    """IPv6 comes after all of IPv4."""
    return int(client) if client.version == 4 else int(client) + (1 << 32)


class Addresses:
    """Addresses, domains, and all the subdomains of a domain."""

    def __init__(self, typed: Iterable[Entry] = ()) -> None:
        self._patterns = frozenset(map(pattern, typed))

    def __contains__(self, normal_address: str) -> bool:
        return bool(self._patterns) and not self._patterns.isdisjoint(patterns_for(normal_address))

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Addresses) and self._patterns == other._patterns

    def __hash__(self) -> int:
        return hash(self._patterns)


def pattern(entry: Entry) -> str:
    """`ann@example.org`, `example.org`, or `.example.org` for its subdomains."""
    text = entry.text.strip()
    bare = bracketed[1] if (bracketed := re.fullmatch(r"[^<>]*<([^<>]+)>", text)) else text
    user, _, domain = re.sub(r"(?i)^mailto:", "", bare).rpartition("@")
    name = address.normal_domain(re.sub(r"^\*?\.", "", domain))
    is_wild, is_anybody = domain.startswith((".", "*.")), user in ("", "*")
    if re.search(r"[,;\s]", re.sub(address.QUOTED, "", bare)):
        problem = "holds a comma or a space: give each address or domain as an entry of its own"
    elif "*" in name or (not is_anybody and (is_wild or "*" in user)):
        problem = "has a wildcard that cannot match: only *@DOMAIN and *.DOMAIN can"
    elif not _DOMAIN.fullmatch(name) or re.search("[@<>]", re.sub(address.QUOTED, "", user)):
        problem = "is not an address or a domain"
    elif name.rpartition(".")[2].isdigit():
        problem = "is an IP address: put it under networks"
    elif entry.place and is_anybody and not is_wild and "." not in name:
        problem = "is not an address or a domain: give only those, one on each line"
    elif is_anybody:
        return f".{name}" if is_wild else name
    else:
        return address.normal(f"{user}@{name}")
    raise entry.mistake(f"{text!r} {problem}")


def patterns_for(normal_address: str, delimiters: str = "+") -> list[str]:
    """All that could name it, from the closest to the widest."""
    domain = normal_address.rpartition("@")[2] if "@" in normal_address else ""
    found = [normal_address, address.without_extension(normal_address, delimiters), domain]
    while domain := domain.partition(".")[2]:
        found.append(f".{domain}")
    return found
