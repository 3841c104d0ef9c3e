"""The headers and leaf parts of a message, however broken its MIME is.

This module owns fast-mail-parser. It is given what an Excerpt made, and never raises on that.
"""

import binascii
import re
import string
from collections.abc import Collection
from itertools import islice, pairwise

from fast_mail_parser import MimeStructureError, ParseError, PyLazyMimePart, parse_email_tree
from msgspec import Struct

from nbmilter.mail import address, charsets

MAX_HEADERS = 2000  # lines, of the message and of its parts
MAX_PARTS = 500
MAX_DEPTH = 30

Headers = dict[str, list[str]]  # by lower-case name, unfolded and decoded

# The parser refuses sloppy base64 and drops 8-bit bytes from quoted-printable, and mail clients
# show both. So it is shown an encoding that it does not know, and hands the bytes over as they are.
# It also takes a comment in Content-Type for part of the type or of the boundary.
_FOLDED = rb".*+(?>(?:\n[ \t].*+)*)"
_MISREAD = re.compile(
    rb"\n(?i:content-t(?:ransfer-encoding[ \t]*+:\s*+(?=base64|quoted-printable)"
    rb"|ype[ \t]*+:(?=(?:[^(\n]|\n[ \t]){0,300}+\()(%s)))" % _FOLDED
)
_DISGUISE = b"\nContent-Transfer-Encoding: raw-"
_BASE64_DIGITS = (string.ascii_letters + string.digits + "+/=").encode()
_BASE64_NOISE = bytes(range(256)).translate(None, _BASE64_DIGITS)

_CHARSET = re.compile(r"charset\s*+=\s*+[\"']?([\w:.-]{1,40})", re.IGNORECASE)
_FLOWED_WITHOUT_SPACE = re.compile(r"(?=.*flowed).*delsp\s*=\s*\"?yes", re.IGNORECASE)
# The headers whose text or structure is read. The parser misreads many encoded words.
_READ_AS_SENT = re.compile(
    rb"\n((?i:subject|from|sender|reply-to|to|b?cc|organization|thread-topic|authentication-results))"
    rb"[ \t]*+:(%s)" % _FOLDED
)
_SIGN_OF_A_MESSAGE = re.compile(r"^message/global(?!-)|x-spam-type|\.eml$")  # in a type and a name
_MOST_DECODED_LINES = 40
_MOST_DECODED_CHARS = 4000  # of each
_HEADER = re.compile(rb"^[!-9;-~]++:" + _FOLDED, re.MULTILINE)
_CONTENT_HEADER = re.compile(rb"\n(?i:content-t)[!-9;-~]++:" + _FOLDED)
_CONTAINER = re.compile(rb"\n(?i:content-type:\s*+(?:multipart|message)/)%s\n*(?=\n)" % _FOLDED)
_BOUNDARY = re.compile(rb"\n--\S.*")
_SALVAGED_HEADER_BYTES = 1000


class Part(Struct, gc=False):
    kind: str  # the content type
    filename: str
    _content: bytes = b""  # as it was sent
    _headers: Headers = {}
    _text: str | None = None
    shown: bool = True  # false for an alternative that a mail client passes over

    @property
    def text(self) -> str:
        """Decoded on first use, which never comes for most of those that are not shown."""
        if self._text is None:
            self._text = _text(self.kind, self._content, self._headers) if self._content else ""
        return self._text

    def holds(self, phrase: str) -> bool:
        """One that is not shown is searched as it was sent."""
        return phrase in self.text if self.shown else phrase.encode() in self._content


class Mime(Struct, frozen=True, gc=False):
    headers: Headers
    undecoded: Headers  # those of `_READ_AS_SENT`, where `headers` may differ
    parts: list[Part]
    limits: tuple[str, ...]  # those that the message went past


class _NoTreeError(Exception):
    """The message cannot be read as a tree. Any argument is the limit that it went past."""


def read(data: bytes) -> Mime:
    try:
        root, walk = _tree(data), _Walk()
        headers = _headers(root)
        walk.visit(root, headers, depth=0)
        undecoded = _decode_again(headers, head) if b"=?" in (head := head_of(data)) else {}
        return Mime(headers, undecoded, walk.parts, ())
    except _NoTreeError as failure:
        return _salvage(data, failure.args)
    except ParseError as error:
        return _salvage(data, ("nesting",) if isinstance(error, MimeStructureError) else ())


def read_headers(data: bytes) -> Mime:
    head = head_of(data)
    headers = parsers_headers(head)
    return Mime(headers, _decode_again(headers, head), [], ())


def parsers_headers(data: bytes) -> Headers:
    """With the parser's own decoding, which release 1.0.0's digests hold."""
    try:
        return _headers(_tree(head_of(data)))
    except (_NoTreeError, ParseError):
        return _salvaged_headers(head_of(data))


def head_of(data: bytes) -> bytes:
    end = data.find(b"\n\n")
    return data if end < 0 else data[: end + 2]


def attachments(
    data: bytes, closed: Collection[str] = ()
) -> tuple[list[tuple[str, bytes]], list[Part]]:
    """The messages inside this one, each with its content type, and all the other parts.

    A part of a type that is `closed` is not looked into.
    """
    walk = _WalkPastMessages(closed)
    try:
        root = parse_email_tree(_within_limits(data), mode="lazy")  # their bytes must not change
        walk.visit(root, _headers(root), depth=0)
    except (_NoTreeError, ParseError):
        return [], []
    return walk.messages, walk.parts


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
        kind, children, starts = node.content_type, node.children, []
        if not children:
            if kind.startswith("multipart/"):
                raise _NoTreeError  # its boundary is missing, and the parser has dropped its text
            self.parts.append(_leaf(node, headers))
            return
        if node.is_message and _encoding(headers).startswith("raw-"):
            children = [_tree(_content(node.content or b"", headers))]
            depth += MAX_DEPTH // 3  # each such level is decoded and parsed all over again
        for child in children:
            starts.append(len(self.parts))
            self.visit(child, _headers(child), depth + 1)
        if kind == "multipart/alternative":
            self._choose([*starts, len(self.parts)])

    def _choose(self, edges: list[int]) -> None:
        """A mail client shows the last alternative that has HTML."""
        for start, end in reversed(list(pairwise(edges))):
            if any(part.kind == "text/html" and part.text for part in self.parts[start:end]):
                for at in (*range(edges[0], start), *range(end, edges[-1])):
                    self.parts[at].shown = False
                return


class _WalkPastMessages(_Walk):
    def __init__(self, closed: Collection[str]) -> None:
        super().__init__()
        self.messages: list[tuple[str, bytes]] = []
        self._closed = closed

    def visit(self, node: PyLazyMimePart, headers: Headers, depth: int) -> None:
        kind = headers.get("content-type", [""])[0].lower()
        if node.is_message or _SIGN_OF_A_MESSAGE.search(f"{kind} {node.filename.lower()}"):
            self.messages.append((kind, node.content or b""))
        elif node.content_type in self._closed:
            self.parts.append(Part(node.content_type, ""))
        else:
            super().visit(node, headers, depth)


def _tree(data: bytes) -> PyLazyMimePart:
    return _parse(_within_limits(data))


def _within_limits(data: bytes) -> bytes:
    if len(data) > 8 * MAX_HEADERS:  # shorter mail cannot keep the parser busy
        # Its time grows with the square of the encoded words in one header.
        if max(data.count(b"\n", 0, data.find(b"\n\n")), data.count(b"=?")) > MAX_HEADERS:
            raise _NoTreeError("headers")
        if data.count(b"\n--") > 10 * MAX_PARTS:
            raise _NoTreeError("parts")
    return data


def _parse(data: bytes) -> PyLazyMimePart:
    return parse_email_tree(_MISREAD.sub(_readable, b"\n" + data)[1:], mode="lazy")


def _readable(header: re.Match[bytes]) -> bytes:
    if header[1] is None:
        return _DISGUISE
    value = address.without_comments(header[1][:_MOST_DECODED_CHARS].decode("latin-1"))
    return b"\nContent-Type:" + value.encode("latin-1").rstrip()


def _decode_again(headers: Headers, head: bytes) -> Headers:
    """Correct `headers` from the bytes that were sent, and return them as they were sent."""
    undecoded: Headers = {}
    for name, value in _READ_AS_SENT.findall(b"\n" + head):
        undecoded.setdefault(name.decode().lower(), []).append(value.decode(errors="replace"))
    room = _MOST_DECODED_LINES
    for name, lines in undecoded.items():
        if (
            name in headers
            and any("=?" in line for line in lines)
            and (room := room - len(lines)) >= 0
        ):
            unfolded = [" ".join(line[:_MOST_DECODED_CHARS].split()) for line in lines]
            headers[name] = list(map(charsets.decode_words, unfolded))
    return undecoded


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
        return Part(kind, node.filename)
    return Part(kind, node.filename, node.content or b"", headers)


def _text(kind: str, sent: bytes, headers: Headers) -> str:
    content = _content(sent, headers)
    content_type = headers.get("content-type", [""])[0][:_MOST_DECODED_CHARS]
    declared = _CHARSET.search(content_type)
    if not declared and kind == "text/html":
        declared = _CHARSET.search(content[:1024].decode("latin-1"))
    text = charsets.decode(content, declared[1] if declared else "utf-8")
    if _FLOWED_WITHOUT_SPACE.match(content_type):
        text = re.sub(r" \r?\n>* ?", "", text)
    return text


def _encoding(headers: Headers) -> str:
    return headers.get("content-transfer-encoding", [""])[0].lower()


def _content(content: bytes, headers: Headers) -> bytes:
    encoding = _encoding(headers)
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
    headers = _salvaged_headers(head)
    own = b"".join(_CONTENT_HEADER.findall(b"\n" + head))
    flat = _CONTAINER.sub(b"", own + b"\n\n" + (body if headers else data))
    pieces = list(filter(bytes.strip, _BOUNDARY.split(flat)))
    parts = [_loose_part(piece) for piece in _ends(pieces, MAX_PARTS)]
    return Mime(headers, _decode_again(headers, head), parts, limits)


def _salvaged_headers(head: bytes) -> Headers:
    return _headers(_parse(_section(_ends(_HEADER.findall(head), MAX_HEADERS))))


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
