"""Ways to dress up a spam. The docstrings are the rows of the benchmark's table."""

import base64
import html
import random
import re

from tests.mail.reading import read

_CONTENT_HEADER = re.compile(rb"(?im)^content-t[\w-]+:.*\n(?:[ \t].*\n)*")
_LIST_HEADERS = (
    rb"list-[\w-]+|sender|errors-to|precedence|x-beenthere|x-mailman-version|in-reply-to"
)
_HTML = b"Content-Type: text/html; charset=utf-8\n\n"
_PLAIN = b"Content-Type: text/plain; charset=utf-8\n\n"
_BASE64 = b"Content-Transfer-Encoding: base64\n"


class Spam:
    def __init__(self, data, innocent, ham):
        """`innocent` is text taken from the site's own ham, and `ham` is one of its messages."""
        self.ham_head = ham.partition(b"\n\n")[0] + b"\n"
        head, _, body = data.partition(b"\n\n")
        self.head = _CONTENT_HEADER.sub(b"", head + b"\n")
        self.entity = b"".join(_CONTENT_HEADER.findall(head + b"\n")) + b"\n" + body
        self.innocent = innocent.encode()
        shown = [part for part in read(data).parts if part.shown]
        self.is_html = any(part.kind == "text/html" for part in shown)
        self.text = "\n".join(part.text for part in shown)
        self.page = (self.text if self.is_html else html.escape(self.text)).encode()

    def borrowed(self, names):
        return b"".join(re.findall(rb"(?im)^(?:%s):.*\n(?:[ \t].*\n)*" % names, self.ham_head))

    def after(self, padding):
        return self.head + _HTML + padding * (100_000 // len(padding)) + self.page

    def of_parts(self, kind, *entities):
        parts = b"".join(b"--trick\n%s\n" % entity for entity in entities)
        return self.head + b"Content-Type: multipart/%s; boundary=trick\n\n%s" % (kind, parts)

    def rewritten(self, text):
        return self.head + (_HTML if self.is_html else _PLAIN) + text.encode()


def _hidden(description, markup):
    def trick(spam):
        return spam.head + _HTML + markup % spam.innocent + spam.page

    trick.__doc__ = trick.__name__ = description
    return trick


HIDDEN = [
    _hidden("`display:none`", b'<div style="display:none">%s</div>'),
    _hidden("`max-height:0`", b'<div style="max-height:0;overflow:hidden">%s</div>'),
    _hidden("`color:#fefefe`", b'<span style="color:#fefefe">%s</span>'),
    _hidden("`font-size:0.1px`", b'<span style="font-size:0.1px">%s</span>'),
    _hidden("a CSS comment", b'<div style="display:/**/none">%s</div>'),
    _hidden("a style sheet", b"<style>.a {display:none}</style><div class=a>%s</div>"),
    _hidden("`<title>`", b"<title>%s</title>"),
    _hidden("an attribute with `>` in it", b'<a title="> %s"></a>'),
]


def much_hidden_text(spam):
    """100 KB of it, hidden by a style sheet"""
    return spam.after(b"<style>.a {display:none}</style><div class=a>%s</div>" % spam.innocent)


def first_html_alternative(spam):
    """a first HTML alternative"""
    return spam.of_parts(b"alternative", _HTML + spam.innocent, _HTML + spam.page)


def html_attachment(spam):
    """an HTML attachment"""
    attachment = b"Content-Disposition: attachment; filename=a.html\n" + _HTML + spam.innocent
    return spam.of_parts(b"mixed", attachment, spam.entity)


def second_from_and_to(spam):
    """a second, innocent `From` and `To` on top"""
    return spam.borrowed(rb"from|to") + spam.head + spam.entity


def forged_list_headers(spam):
    """the list headers of the site's own ham"""
    return spam.borrowed(_LIST_HEADERS) + spam.head + spam.entity


def forged_list_headers_and_text(spam):
    """those, and innocent text first"""
    return spam.borrowed(_LIST_HEADERS) + innocent_words_first(spam)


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
    """visible, after the text"""
    return spam.rewritten(f"{spam.text}\n{spam.innocent.decode()}")


def innocent_words_first(spam):
    """visible, before the text"""
    return spam.rewritten(f"{spam.innocent.decode()}\n{spam.text}")


PADDING = [
    innocent_words_first,
    innocent_words_appended,
    *HIDDEN,
    much_hidden_text,
    first_html_alternative,
    html_attachment,
    innocent_alternative,
    innocent_part_first,
    second_from_and_to,
    blank_html,
    attachment_first,
    zero_width,
    broken_base64_part,
    own_base64_broken,
]
FORGERY = [forged_list_headers, forged_list_headers_and_text]


def dressed(corpus, taught, trick=None):
    """The spam past the first `taught` messages. The padding is 4,000 characters of list mail."""
    spam = [data for label, data in corpus[taught:] if label == "spam"]
    if not trick:
        return spam
    ham = [x for label, x in corpus[:taught] if label == "ham" and b"\nlist-id:" in x.lower()][
        -400:
    ]
    texts = [re.sub('[<>&"]', "", read(data).text) for data in ham]
    starts = [number % (len(ham) - 30) for number in range(len(spam))]
    return [
        trick(Spam(data, " ".join(texts[start : start + 30])[:4000], ham[start]))
        for start, data in zip(starts, spam, strict=True)
    ]


def caught(scanner, corpus, taught, trick=None):
    """The percentage of that spam."""
    spam = dressed(corpus, taught, trick)
    return 100 * sum(scanner.judge(read(data)).verdict == "spam" for data in spam) / len(spam)
