"""Who a message says that it is from.

The structure of `From` is read before any encoded word in it is decoded, so a display name can
neither hide the address nor pass for it. The standard library's parser recurses into comments,
and Debian's gives up on a name that holds an @.
"""

import re
from typing import NamedTuple

from nbmilter.mail.message import Message

_MOST_CHARS = 2000  # of each From line
_MOST_LINES = 5

_QUOTED = r'"(?>(?:\\.|[^"\\])*)"?'
_OUTSIDE_A_COMMENT = re.compile(rf"{_QUOTED}|\(", re.DOTALL)
_INSIDE_A_COMMENT = re.compile(r"\\.|[()]", re.DOTALL)
_ENCODED_WORD = re.compile(r"=\?[^?\s]{1,60}\?[bBqQ]\?[^?\s]*+\?=")
_MAILBOX = re.compile(rf'(?>(?:{_QUOTED}|<(?>(?:{_QUOTED}|[^<>"])*)>?|[^,;:"<])+)', re.DOTALL)
_IN_BRACKETS = re.compile(rf'{_QUOTED}|<((?>(?:{_QUOTED}|[^<>"])*))', re.DOTALL)
_BARE = re.compile(rf'(?>(?:{_QUOTED}|[^\s"])+)', re.DOTALL)


class Sender(NamedTuple):
    """An address in lower case, with one spelling for all that mean the same mailbox."""

    user: str
    domain: str

    def __str__(self) -> str:
        return f"{self.user}@{self.domain}"


def of(message: Message) -> Sender | None:
    """Nothing if `From` names no address, or several."""
    found = authors(message)
    return found[0] if len(found) == 1 else None


def authors(message: Message) -> list[Sender]:
    """Every different address in the `From` lines."""
    spellings: list[str] = []
    for line in message.undecoded("from")[:_MOST_LINES]:
        bare_line = without_comments(_ENCODED_WORD.sub(" ", line)[-_MOST_CHARS:])
        for mailbox in _MAILBOX.findall(bare_line):
            spellings += list(filter(None, _IN_BRACKETS.findall(mailbox))) or _BARE.findall(mailbox)
    return list(dict.fromkeys(filter(None, map(_address, spellings))))


def without_comments(text: str) -> str:
    """Comments nest, and a quoted string holds none."""
    kept, start, at, depth = [], 0, 0, 0
    while token := (_INSIDE_A_COMMENT if depth else _OUTSIDE_A_COMMENT).search(text, at):
        at = token.end()
        if token[0] == "(":
            if not depth:
                kept.append(text[start : token.start()])
            depth += 1
        elif token[0] == ")":
            depth -= 1
            start = at
    return "".join(kept if depth else [*kept, text[start:]])


def _address(spelling: str) -> Sender | None:
    user, _, domain = spelling.strip().lower().rpartition("@")
    if user.startswith("@"):  # a source route, as in @relay.example:ann@example.org
        user = user.partition(":")[2]
    user, domain = re.sub(r'\\(.)|"', r"\1", user).strip(), domain.strip().rstrip(".")
    return Sender(user, domain) if user and domain and '"' not in domain else None
