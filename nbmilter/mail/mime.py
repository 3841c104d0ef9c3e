"""The headers and leaf parts of a message, however broken its MIME is.

This module owns fast-mail-parser. Nothing here raises on bad mail.
"""

import binascii
import re
import string
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from fast_mail_parser import ParseError, PyLazyMimePart, parse_email_tree

from nbmilter.mail import charsets

MAX_HEADERS = 2000
MAX_PARTS = 500
MAX_DEPTH = 30

Headers = dict[str, list[str]]  # by lower-case name, unfolded and decoded

# The parser refuses sloppy base64 and drops 8-bit bytes from quoted-printable, and mail clients
# show both. So it is shown an encoding that it does not know, and hands the bytes over as they are.
_ENCODING = re.compile(rb"\n(?i:content-transfer-encoding[ \t]*:\s*(base64|quoted-printable))")
_DISGUISE = rb"\nContent-Transfer-Encoding: raw-\1"
_BASE64_DIGITS = (string.ascii_letters + string.digits + "+/=").encode()
_BASE64_NOISE = bytes(range(256)).translate(None, _BASE64_DIGITS)

_CHARSET = re.compile(r"charset\s*=\s*[\"']?([\w:.-]{1,40})", re.IGNORECASE)
_CONTAINER = re.compile(rb"\n(?i:content-type:\s*(?:multipart|message)/).*(?:\n[ \t].*)*+\n*(?=\n)")
_BOUNDARY_LINE = re.compile(rb"\n--\S.*")
_HEADER_LINE = re.compile(rb"^[!-9;-~]+:.*(?:\n[ \t].*)*+", re.MULTILINE)


class Part(NamedTuple):
    kind: str  # the content type
    filename: str
    text: str
    shown: bool  # false for plain text that has an HTML alternative


class Mime(NamedTuple):
    headers: Headers
    parts: list[Part]
    limits: tuple[str, ...]  # those that the message went past


class _TooMuchError(Exception):
    """Names the limit that was passed."""


def read(data: bytes) -> Mime:
    try:
        root = _tree(data)
        return Mime(_headers(root), _leaves(root, [], depth=0), ())
    except _TooMuchError as limit:
        return _salvage(data, limit.args)
    except ParseError as error:
        return _salvage(data, ("nesting",) if "deep" in str(error) else ())


def _tree(data: bytes) -> PyLazyMimePart:
    if len(data) > 4 * MAX_HEADERS:  # shorter mail cannot keep the parser busy
        if data.count(b"\n", 0, data.find(b"\n\n")) > MAX_HEADERS:
            raise _TooMuchError("headers")
        if data.count(b"\n--") > 10 * MAX_PARTS:
            raise _TooMuchError("parts")
    return parse_email_tree(_ENCODING.sub(_DISGUISE, b"\n" + data)[1:], mode="lazy")


def _headers(node: PyLazyMimePart) -> Headers:
    headers = {name.lower(): values for name, values in node.headers.items()}
    if len(headers) < len(node.headers):  # one name in several spellings
        headers = {name: [] for name in headers}
        for name, values in node.headers.items():
            headers[name.lower()] += values
    return headers


def _leaves(node: PyLazyMimePart, found: list[Part], depth: int) -> list[Part]:
    if depth > MAX_DEPTH or len(found) >= MAX_PARTS:
        raise _TooMuchError("nesting" if depth > MAX_DEPTH else "parts")
    kind, first = node.content_type, len(found)
    if node.is_message and _encoding(_headers(node)).startswith("raw-"):
        return _leaves(_tree(_content(node, _headers(node))), found, depth + 1)
    if not node.children:
        if kind.startswith("multipart/"):
            raise _TooMuchError  # its boundary is missing, and the parser has dropped its text
        found.append(_leaf(node))
    for child in node.children:
        _leaves(child, found, depth + 1)
    if kind == "multipart/alternative" and any(p.kind == "text/html" for p in found[first:]):
        found[first:] = [p._replace(shown=p.kind == "text/html") for p in found[first:]]
    return found


def _leaf(node: PyLazyMimePart) -> Part:
    kind = node.content_type
    if "/" in kind and not kind.startswith(("text/", "message/")):
        return Part(kind, node.filename, "", shown=True)
    headers = _headers(node)
    content = _content(node, headers)
    declared = _CHARSET.search(headers.get("content-type", [""])[0])
    if not declared and kind == "text/html":
        declared = _CHARSET.search(content[:1024].decode("latin-1"))
    text = charsets.decode(content, declared[1] if declared else "utf-8")
    return Part(kind, node.filename, text, shown=True)


def _encoding(headers: Headers) -> str:
    return headers.get("content-transfer-encoding", [""])[0].lower()


def _content(node: PyLazyMimePart, headers: Headers) -> bytes:
    content, encoding = node.content or b"", _encoding(headers)
    if encoding.startswith("raw-quoted"):
        return binascii.a2b_qp(content)
    if encoding.startswith("raw-base64"):
        runs = content.translate(None, _BASE64_NOISE).split(b"=", 5000)[:5000]
        # Each padded run is decoded alone, less a last digit that cannot make a byte.
        return b"".join(
            binascii.a2b_base64(run[: len(run) - (len(run) % 4 == 1)] + b"==") for run in runs
        )
    return content


def _salvage(data: bytes, limits: tuple[str, ...]) -> Mime:
    """Read the headers alone, and whatever lies between boundaries as parts in a row."""
    head, _, body = data.partition(b"\n\n")
    lines = _ends(_HEADER_LINE.findall(head.replace(b"\r", b"")), MAX_HEADERS)
    own = b"\n".join(line for line in lines if line[:8].lower() == b"content-")
    flat = _CONTAINER.sub(b"", b"\n" + own + b"\n\n" + body)
    pieces = list(filter(None, map(bytes.strip, _BOUNDARY_LINE.split(flat))))
    parts = [part for piece in _ends(pieces, MAX_PARTS) for part in _loose_part(piece)]
    headers: Headers = {}
    with suppress(ParseError):
        headers = _headers(parse_email_tree(b"\n".join(lines) + b"\n\n", mode="lazy"))
    return Mime(headers, parts, limits)


def _loose_part(piece: bytes) -> Iterator[Part]:
    try:
        yield _leaf(_tree(piece))
    except (ParseError, _TooMuchError):
        yield Part("text/plain", "", charsets.decode(piece, "utf-8"), shown=True)


def _ends(items: list[bytes], limit: int) -> list[bytes]:
    return items if len(items) <= limit else items[: limit // 2] + items[-limit // 2 :]
