"""Addresses, as headers, envelopes and administrators spell them.

The standard library's parser recurses into comments, and Debian's gives up on a name that holds
an @. All of this takes time in proportion to its input.
"""

import re
from contextlib import suppress

QUOTED = r'"(?>(?:\\.|[^"\\])*)"?'

_MOST_DOMAIN_CHARS = 253
_OUTSIDE_A_COMMENT = re.compile(rf"{QUOTED}|\(", re.DOTALL)
_INSIDE_A_COMMENT = re.compile(r"\\.|[()]", re.DOTALL)
_ENCODED_WORD = re.compile(r"=\?[^?\s]{1,60}\?[bBqQ]\?[^?\s]*+\?=")
_MAILBOX = re.compile(rf'(?>(?:{QUOTED}|<(?>(?:{QUOTED}|[^<>"])*)>?|[^,;:"<])+)', re.DOTALL)
_IN_BRACKETS = re.compile(rf'{QUOTED}|<((?>(?:{QUOTED}|[^<>"])*))', re.DOTALL)
_BARE = re.compile(rf'(?>(?:{QUOTED}|[^\s"])+)', re.DOTALL)
# Nearly every From line, for speed.
_PLAIN = re.compile(r'(?:"[^"\\=]*+"|[\w .-]*+) ?<([\w.+-]{1,64}@[\w.-]{1,200}\w)>', re.ASCII)
_AT_THE_END = re.compile(r"<([\w.+=-]+@[\w.-]*\w)>\s*$")  # after a name with a stray " or (
_QUOTING = re.compile(r'\\(.)|"')


def in_header(line: str, most_chars: int) -> list[str]:
    """The `normal` addresses in the end of a header whose encoded words are not yet decoded."""
    if plain := _PLAIN.fullmatch(line):
        return [plain[1].lower()]
    spellings: list[str] = []
    for mailbox in _MAILBOX.findall(without_comments(_ENCODED_WORD.sub(" ", line)[-most_chars:])):
        spellings += list(filter(None, _IN_BRACKETS.findall(mailbox))) or _BARE.findall(mailbox)
    found = [normal(spelling) for spelling in spellings if "@" in spelling]
    found = [each for each in found if "@" in each and "<" not in each]
    return found or list(map(normal, _AT_THE_END.findall(line[-400:])))


def normal(spelling: str) -> str:
    """One spelling for all that mean the same mailbox. Without a domain, it has no @."""
    spelling = spelling.strip().removeprefix("<").removesuffix(">").lower()
    if spelling.startswith("@"):  # a source route, as in @relay.example:ann@example.org
        spelling = spelling.partition(":")[2]
    user, at, domain = spelling.rpartition("@")
    if not at or '"' in domain:
        return _unquoted(spelling).replace("@", "")
    user, domain = _unquoted(user), normal_domain(domain)
    return f"{user}@{domain}" if user and domain else ""


def _unquoted(text: str) -> str:
    return (_QUOTING.sub(r"\1", text) if '"' in text or "\\" in text else text).strip()


def normal_domain(spelling: str) -> str:
    """As DNS knows it, so a Unicode name takes its xn-- form."""
    domain = spelling.strip().lower().rstrip(".")[-_MOST_DOMAIN_CHARS:]
    if not domain.isascii():
        import idna

        with suppress(UnicodeError):
            return idna.encode(domain, uts46=True).decode()
    return domain


def split(address: str) -> tuple[str, str]:
    """The user and the domain of a normal address."""
    user, at, domain = address.rpartition("@")
    return (user, domain) if at else (address, "")


def without_extension(address: str, delimiters: str = "+") -> str:
    """As in Postfix, the extension starts at the first of any of the delimiters."""
    for delimiter in delimiters:
        if delimiter in address:
            user, domain = split(address)
            user = user.partition(delimiter)[0] or user
            address = f"{user}@{domain}" if domain else user
    return address


def without_comments(text: str) -> str:
    """Comments nest, and a quoted string holds none."""
    if "(" not in text:
        return text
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
