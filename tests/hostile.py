"""Mail that tries to hurt. Each shape is a function of the text that it should not hide."""

import base64

HEAD = b"From: a@example.net\nTo: b@example.org\nSubject: hello\n"
HTML = HEAD + b"Content-Type: text/html\n\n"
MIXED = HEAD + b"Content-Type: multipart/mixed; boundary=b\n\n"
ATTACHMENT = b"--b\nContent-Type: application/pdf\nContent-Transfer-Encoding: base64\n\n"
ENCODED_WORDS = b"Cc: " + b"=?utf-8?q?=?" * 20_000 + b"\n"
BASE64_LINE = b"QUJD" * 19 + b"\n"


def parts(*contents):
    return MIXED + b"".join(b"--b\n%s\n" % content for content in contents) + b"--b--\n"


def nested(levels, text):
    opening = b"Content-Type: multipart/mixed; boundary=b%dx\n\n--b%dx\n"
    openings = b"".join(opening % (level, level) for level in range(levels))
    closings = b"".join(b"\n--b%dx--" % level for level in reversed(range(levels)))
    inside = b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(text)
    return HEAD + openings + inside + closings


def in_charset(name):
    return lambda text: HEAD + b"Content-Type: text/plain; charset=%s\n\n%s" % (name, text)


def after_html(padding, size=200_000):
    return lambda text: HTML + padding * (size // len(padding)) + b"<p>" + text


def numbered(pattern, count):
    return b"".join(pattern % number for number in range(count))


# These pass a limit, which the stamp names.
PAST_A_LIMIT = {
    "100 MB of text": ("size", lambda text: HEAD + b"\n" + text + b"\n" + b" \n" * 50_000_000),
    "100,000 headers": ("headers", lambda text: b"X-Pad: x\n" * 100_000 + HEAD + b"\n" + text),
    "many header names": ("headers", lambda text: numbered(b"%x:\n", 40_000) + HEAD + b"\n" + text),
    "10 MB header": ("size", lambda text: b"X-Pad: " + b"x" * 10**7 + b"\n" + HEAD + b"\n" + text),
    "10 MB line": ("size", lambda text: HEAD + b"\n" + b" " * 10**7 + text),
    "10,000 parts": ("parts", lambda text: parts(*[b"\n"] * 10_000, b"\n" + text)),
    "1,000 parts": ("parts", lambda text: parts(*[b"\n"] * 1000, b"\n" + text)),
    "10,000 levels of MIME": ("nesting", lambda text: nested(10_000, text)),
    "300 levels of MIME": ("nesting", lambda text: nested(300, text)),
    "50 levels of MIME": ("nesting", lambda text: nested(50, text)),
    "10,000 attached messages": (
        "nesting",
        lambda text: HEAD + b"Content-Type: message/rfc822\n\n" * 10_000 + text,
    ),
    "5 MB of hidden HTML": ("size", after_html(b"<!-- x -->\n", 5_000_000)),
    "headers in every part": (
        "headers",
        lambda text: parts(*[numbered(b"%x:\n", 1900) + b"\n"] * 30, b"\n" + text),
    ),
    "20,000 encoded words": ("headers", lambda text: ENCODED_WORDS + HEAD + b"\n" + text),
    "many headers of encoded words": (
        "headers",
        lambda text: (ENCODED_WORDS[:999] + b"\n") * 250 + HEAD + b"\n" + text,
    ),
    "1 MB of tags in parts": (
        "size",
        lambda text: parts(*[b"Content-Type: text/html\n\n" + b"<b>" * 80_000] * 4, b"\n" + text),
    ),
}

WITHIN_LIMITS = {
    "100 MB attachment": lambda text: (
        MIXED + ATTACHMENT + BASE64_LINE * 1_300_000 + b"--b\n\n" + text + b"\n--b--\n"
    ),
    "10,000 levels of HTML": after_html(b"<div>", 50_000),
    "unclosed formatting": lambda text: HTML + numbered(b"<b a=%d><p>", 15_000) + text,
    "distinct tags": lambda text: HTML + b"<i hidden></i>" + numbered(b"<a%x>", 35_000) + text,
    "hidden elements": after_html(b"<i hidden></i>", 250_000),
    "unclosed hidden elements": lambda text: HTML + numbered(b"<a%x hidden>", 18_000) + text,
    "short tags": lambda text: HTML + b"<i hidden></i>" + b"<b>" * 85_000 + text,
    "distinct entities": lambda text: HTML + text + numbered(b"&%x", 50_000),
    "one tag of attributes": lambda text: HTML + b"<p " + numbered(b"a%d ", 30_000) + b">" + text,
    "open comments": lambda text: HTML + text + b"<!--<style" * 25_000,
    "styles": lambda text: HTML + b"<p " + b"color:  opacity:0000" * 12_000 + b">" + text,
    "zero-width characters": lambda text: HEAD + b"\n" + "\u200b ".encode() * 60_000 + text,
    "combining marks": lambda text: HEAD + b"\n" + text + b" " + "\u0301\u0316".encode() * 60_000,
    "one part of padded base64": lambda text: parts(
        b"\n" + text, b"Content-Transfer-Encoding: base64\n\n" + b"QQ==" * 60_000
    ),
    "parameters": lambda text: b"Content-Type: text/plain" + b";a*1=" * 40_000 + b"\n\n" + text,
    "NUL bytes": lambda text: b"X-Nul: a\0b\n" + HEAD + b"\n" + text + b"\0" * 1000,
    "unknown charset": in_charset(b"x-none"),
    "charset zlib": in_charset(b"zlib"),
    "charset punycode": in_charset(b"punycode"),
    "charset undefined": in_charset(b"undefined"),
    "half a surrogate": lambda text: in_charset(b"utf-7")(text + b" +2AA-"),
    "truncated part": lambda text: MIXED + b"--b\n\n" + text + b"\n" + ATTACHMENT + b"QUJ",
    "missing boundary": lambda text: MIXED + text,
    "part that starts with a space": lambda text: parts(b" Content-Type: text/plain\n\n" + text),
    "no headers": lambda text: b"\n" + text,
}

SHAPES = WITHIN_LIMITS | {name: shape for name, (_, shape) in PAST_A_LIMIT.items()}
