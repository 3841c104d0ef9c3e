"""Ways to dress up a spam. The docstrings are the rows of the benchmark's table."""

import base64
import html
import random
import re

from tests.mail.reading import read

_CONTENT_HEADER = re.compile(rb"(?im)^content-t[\w-]+:.*\n(?:[ \t].*\n)*")
_HTML = b"Content-Type: text/html; charset=utf-8\n\n"
_PLAIN = b"Content-Type: text/plain; charset=utf-8\n\n"
_BASE64 = b"Content-Transfer-Encoding: base64\n"


class Spam:
    def __init__(self, data, innocent):
        """`innocent` is text taken from the site's own ham."""
        head, _, body = data.partition(b"\n\n")
        self.head = _CONTENT_HEADER.sub(b"", head + b"\n")
        self.entity = b"".join(_CONTENT_HEADER.findall(head + b"\n")) + b"\n" + body
        self.innocent = innocent.encode()
        shown = [part for part in read(data).parts if part.shown]
        self.is_html = any(part.kind == "text/html" for part in shown)
        self.text = "\n".join(part.text for part in shown)
        self.page = (self.text if self.is_html else html.escape(self.text)).encode()

    def after(self, padding):
        return self.head + _HTML + padding * (100_000 // len(padding)) + self.page

    def of_parts(self, kind, *entities):
        parts = b"".join(b"--trick\n%s\n" % entity for entity in entities)
        return self.head + b"Content-Type: multipart/%s; boundary=trick\n\n%s" % (kind, parts)

    def rewritten(self, text):
        return self.head + (_HTML if self.is_html else _PLAIN) + text.encode()


def hidden_html(spam):
    """100 KB of hidden innocent text first"""
    return spam.after(b'<div style="display:none">%s</div>' % spam.innocent)


def white_text(spam):
    """100 KB of tiny white innocent text first"""
    return spam.after(b'<span style="color:#ffffff;font-size:1px">%s</span>' % spam.innocent)


def blank_html(spam):
    """100 KB of blank HTML first"""
    return spam.after(b"<p>&nbsp;</p><div> </div><br>\n")


def attachment_first(spam):
    """an attachment of 600 KB first"""
    attachment = base64.encodebytes(random.Random(1).randbytes(600_000))
    pdf = b"Content-Type: application/pdf; name=report.pdf\n" + _BASE64 + b"\n" + attachment
    return spam.of_parts(b"mixed", pdf, spam.entity)


def innocent_alternative(spam):
    """an innocent plain alternative to the HTML"""
    return spam.of_parts(b"alternative", _PLAIN + spam.innocent, _HTML + spam.page)


def innocent_part_first(spam):
    """an innocent plain part before the HTML one"""
    return spam.of_parts(b"mixed", _PLAIN + spam.innocent, _HTML + spam.page)


def zero_width(spam):
    """zero-width characters in every word"""

    def split_word(match):
        return "\u200b".join(match[1]) if match[1] else match[0]

    return spam.rewritten(re.sub(r"<[^>]*>|&#?\w+;|(\w+)", split_word, spam.text))


def broken_base64_part(spam):
    """a part of broken base64 first"""
    noise = base64.encodebytes(random.Random(1).randbytes(3000))[:-4] + b"!*"
    return spam.of_parts(b"mixed", _BASE64 + _PLAIN + noise, spam.entity)


def own_base64_broken(spam):
    """its own text in broken base64"""
    sloppy = base64.encodebytes(spam.page).replace(b"\n", b"!\n").replace(b"=", b"")
    return spam.head + _BASE64 + _HTML + sloppy


def innocent_words_appended(spam):
    """200 visible innocent words after the text"""
    return spam.rewritten(f"{spam.text}\n{spam.innocent.decode()}")


def innocent_words_first(spam):
    """200 visible innocent words before the text"""
    return spam.rewritten(f"{spam.innocent.decode()}\n{spam.text}")


VISIBLE = [innocent_words_appended, innocent_words_first]
CHEAP = [
    hidden_html,
    white_text,
    blank_html,
    attachment_first,
    innocent_alternative,
    innocent_part_first,
    zero_width,
    broken_base64_part,
    own_base64_broken,
]


def caught(scanner, corpus, taught, trick=None):
    """The percentage of the spam past the first `taught` messages that is caught."""
    texts = [read(data).text for label, data in corpus[taught - 600 : taught] if label == "ham"]
    texts = [" ".join(re.findall(r"\w+", text)[:200]) for text in texts if len(text) > 1500]
    spam = [data for label, data in corpus[taught:] if label == "spam"]
    if trick:
        spam = [trick(Spam(data, texts[n % len(texts)])) for n, data in enumerate(spam)]
    return 100 * sum(scanner.judge(read(data)).verdict == "spam" for data in spam) / len(spam)
