"""The headers and leaf parts of a message, however broken its MIME is.

This module owns fast-mail-parser. It is given what an Excerpt made, and never raises on that.
"""

import binascii
import re
import string
from functools import cache
from itertools import islice
from typing import NamedTuple

from fast_mail_parser import MimeStructureError, ParseError, PyLazyMimePart, parse_email_tree

from nbmilter.mail import charsets

MAX_HEADERS = 2000  # lines, of the message and of its parts
MAX_PARTS = 500
MAX_DEPTH = 30

Headers = dict[str, list[str]]  # by lower-case name, unfolded and decoded

# The parser refuses sloppy base64 and drops 8-bit bytes from quoted-printable, and mail clients
# show both. So it is shown an encoding that it does not know, and hands the bytes over as they are.
_ENCODING = re.compile(rb"\n(?i:content-transfer-encoding[ \t]*+:\s*+(?=base64|quoted-printable))")
_DISGUISE = b"\nContent-Transfer-Encoding: raw-"
_BASE64_DIGITS = (string.ascii_letters + string.digits + "+/=").encode()
_BASE64_NOISE = bytes(range(256)).translate(None, _BASE64_DIGITS)

_CHARSET = re.compile(r"charset\s*+=\s*+[\"']?([\w:.-]{1,40})", re.IGNORECASE)
_FOLDED = rb".*+(?>(?:\n[ \t].*+)*)"
_HEADER = re.compile(rb"^[!-9;-~]++:" + _FOLDED, re.MULTILINE)
_CONTENT_HEADER = re.compile(rb"\n(?i:content-t)[!-9;-~]++:" + _FOLDED)
_CONTAINER = re.compile(rb"\n(?i:content-type:\s*+(?:multipart|message)/)%s\n*(?=\n)" % _FOLDED)
_BOUNDARY = re.compile(rb"\n--\S.*")
_SALVAGED_HEADER_BYTES = 1000


class Part(NamedTuple):
    kind: str  # the content type
    filename: str
    text: str
    shown: bool = True  # false for plain text that has an HTML alternative


class Mime(NamedTuple):
    headers: Headers
    parts: list[Part]
    limits: tuple[str, ...]  # those that the message went past


class _NoTreeError(Exception):
    """The message cannot be read as a tree. Any argument is the limit that it went past."""


def read(data: bytes) -> Mime:
    try:
        root, walk = _tree(data), _Walk()
        headers = _headers(root)
        walk.visit(root, headers, depth=0)
        return Mime(headers, walk.parts, ())
    except _NoTreeError as failure:
        return _salvage(data, failure.args)
    except ParseError as error:
        return _salvage(data, ("nesting",) if isinstance(error, MimeStructureError) else ())


def read_headers(head: bytes) -> Headers:
    try:
        return _headers(_tree(head))
    except (_NoTreeError, ParseError):
        return _salvage(head, ()).headers


def undecoded(data: bytes, name: str) -> list[str]:
    """The message's own headers of a lower-case name, with their encoded words left alone."""
    lines = _named(name).findall(b"\n" + head_of(data))
    return [line.decode(errors="replace") for line in lines]


def head_of(data: bytes) -> bytes:
    end = data.find(b"\n\n")
    return data if end < 0 else data[: end + 2]


@cache
def _named(name: str) -> re.Pattern[bytes]:
    return re.compile(rb"\n(?i:%s)[ \t]*+:(%s)" % (name.encode(), _FOLDED))


class _Walk:
    def __init__(self) -> None:
        self.parts: list[Part] = []
        self._headers_seen = 0

    def visit(self, node: PyLazyMimePart, headers: Headers, depth: int) -> None:
        self._headers_seen += sum(map(len, headers.values())) if depth else 0
        if self._headers_seen > MAX_HEADERS:
            raise _NoTreeError("headers")
        if depth > MAX_DEPTH or len(self.parts) >= MAX_PARTS:
            raise _NoTreeError("nesting" if depth > MAX_DEPTH else "parts")
        kind, children, first = node.content_type, node.children, len(self.parts)
        if not children and kind.startswith("multipart/"):
            raise _NoTreeError  # its boundary is missing, and the parser has dropped its text
        if not children:
            self.parts.append(_leaf(node, headers))
        elif node.is_message and _encoding(headers).startswith("raw-"):
            children = [_tree(_content(node, headers))]
            depth += MAX_DEPTH // 3  # each such level is decoded and parsed all over again
        for child in children:
            self.visit(child, _headers(child), depth + 1)
        if kind == "multipart/alternative":
            own = self.parts[first:]
            if any(part.kind == "text/html" and part.text for part in own):
                self.parts[first:] = [p._replace(shown=p.kind == "text/html") for p in own]


def _tree(data: bytes) -> PyLazyMimePart:
    if len(data) > 8 * MAX_HEADERS:  # shorter mail cannot keep the parser busy
        # Its time grows with the square of the encoded words in one header.
        if max(data.count(b"\n", 0, data.find(b"\n\n")), data.count(b"=?")) > MAX_HEADERS:
            raise _NoTreeError("headers")
        if data.count(b"\n--") > 10 * MAX_PARTS:
            raise _NoTreeError("parts")
    return _parse(data)


def _parse(data: bytes) -> PyLazyMimePart:
    return parse_email_tree(_ENCODING.sub(_DISGUISE, b"\n" + data)[1:], mode="lazy")


def _headers(node: PyLazyMimePart) -> Headers:
    spelt = node.headers
    headers = dict(zip(map(str.lower, spelt), spelt.values(), strict=True))
    if len(headers) < len(spelt):  # one name in several spellings
        headers = {name: [] for name in headers}
        for name, values in spelt.items():
            headers[name.lower()] += values
    return headers


def _leaf(node: PyLazyMimePart, headers: Headers) -> Part:
    kind = node.content_type
    if not kind.startswith("text/") and "/" in kind:
        return Part(kind, node.filename, "")
    content = _content(node, headers)
    declared = _CHARSET.search(headers.get("content-type", [""])[0])
    if not declared and kind == "text/html":
        declared = _CHARSET.search(content[:1024].decode("latin-1"))
    return Part(kind, node.filename, charsets.decode(content, declared[1] if declared else "utf-8"))


def _encoding(headers: Headers) -> str:
    return headers.get("content-transfer-encoding", [""])[0].lower()


def _content(node: PyLazyMimePart, headers: Headers) -> bytes:
    content, encoding = node.content or b"", _encoding(headers)
    if encoding.startswith("raw-quoted"):
        return binascii.a2b_qp(content)
    if encoding.startswith("raw-base64"):
        # Each padded run is decoded alone, less a last digit that cannot make a byte.
        runs = content.translate(None, _BASE64_NOISE).split(b"=")
        return b"".join(
            binascii.a2b_base64(run[: len(run) - (len(run) % 4 == 1)] + b"==")
            for run in islice(filter(None, runs), 100 + len(content) // 40)
        )
    return content


def _salvage(data: bytes, limits: tuple[str, ...]) -> Mime:
    """Read the headers alone, and whatever lies between boundaries as parts in a row."""
    head, _, body = data.partition(b"\n\n")
    lines = _ends(_HEADER.findall(head), MAX_HEADERS)
    headers = _headers(_parse(_section(lines)))
    own = b"".join(_CONTENT_HEADER.findall(b"\n" + head))
    flat = _CONTAINER.sub(b"", own + b"\n\n" + (body if lines else data))
    pieces = list(filter(bytes.strip, _BOUNDARY.split(flat)))
    return Mime(headers, [_loose_part(piece) for piece in _ends(pieces, MAX_PARTS)], limits)


def _loose_part(piece: bytes) -> Part:
    head, blank, body = piece.partition(b"\n\n")
    if not blank or (head and not _HEADER.match(head.lstrip())):
        head, body = b"", piece
    lines = [line[1:] for line in _CONTENT_HEADER.findall(b"\n" + head.lstrip()[:4000])[:2]]
    try:
        node = _parse(_section(lines) + body)
    except ParseError:
        node = _parse(b"\n" + body)
    return _leaf(node, _headers(node))


def _section(lines: list[bytes]) -> bytes:
    """A header section that the parser accepts, and in good time."""
    cut = [line[:_SALVAGED_HEADER_BYTES].rstrip() for line in lines]
    return b"".join(line + b"\n" for line in cut if b":" in line) + b"\n"


def _ends(items: list[bytes], limit: int) -> list[bytes]:
    return items if len(items) <= limit else items[: limit // 2] + items[-limit // 2 :]
