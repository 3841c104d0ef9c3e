"""The mail that is measured on: the public corpus, and made-up mail of today's size."""

import html
import random
import re
import shutil
import tempfile
from email.message import EmailMessage

from tests import public_data
from tests.command import Site
from tests.mail.reading import read

TAUGHT = 4000
_STYLE = "body {margin:0;padding:0} table, td {border-collapse:collapse} img {border:0}\n" * 6
_ENCODINGS = ("quoted-printable", "quoted-printable", "base64")


def unpack_corpus(folder, name="spamassassin"):
    """The index file of the public corpus, or of another."""
    return public_data.unpack(name, folder) / "index"


def read_corpus(index):
    """(label, message) in order of arrival, without any mbox line."""
    corpus = []
    for label, path in public_data.read_index(index):
        message = path.read_bytes()
        corpus.append((label, message.partition(b"\n")[2] if message[:5] == b"From " else message))
    return corpus


def twin_sites(folder):
    """Two sites with the same model, and the messages that it was not taught."""
    corpus = read_corpus(unpack_corpus(folder))
    one, other = (Site(tempfile.mkdtemp(dir=folder)) for _ in range(2))
    one.learn(labelled(corpus[:TAUGHT], "ham"), labelled(corpus[:TAUGHT], "spam"))
    shutil.copytree(one.state, other.state)
    return one, other, [message for _, message in corpus[TAUGHT:]]


def labelled(corpus, label):
    return [message for own, message in corpus if own == label]


def stretched(corpus, count):
    """`count` distinct messages, going round the corpus with a mark on each copy."""
    for number in range(count):
        label, message = corpus[number % len(corpus)]
        yield label, b"%s\ncopy %d\n" % (message, number)


def with_html(corpus):
    """The same headers and words as mail of about 8 KB. Nearly all get styled HTML too."""
    chance = random.Random(1)
    for label, original in corpus:
        head = original.partition(b"\n\n")[0] + b"\n"
        head = re.sub(rb"(?im)^(content-t|mime-v).*\n([ \t].*\n)*", b"", head)
        lines = re.findall(r".{1,160}(?: |$)", read(original).text[:6000])
        message = EmailMessage()
        message.set_content("\n".join(lines), cte="quoted-printable")
        if chance.random() < 0.95:
            page = "".join(_row(html.escape(line) + "\u2026", chance, 20) for line in lines)
            page = f"<html><head><style>{_STYLE}</style></head><body><table>{page}</table></body>"
            message.add_alternative(page, subtype="html", cte=chance.choice(_ENCODINGS))
        yield label, head + bytes(message)


def _row(line, chance, link_bytes):
    return (
        f'<tr><td align="left" style="font-size:0px;padding:{chance.randrange(6)}px 25px">'
        '<div style="font-family:Helvetica,Arial,sans-serif;font-size:14px;color:#333333">'
        f'{line}&nbsp;<a href="https://click.example.com/{chance.randbytes(link_bytes).hex()}" '
        'style="color:#ffffff">More</a></div></td></tr>\n'
    )


def large(corpus, count):
    """Newsletters of about 60 KB of styled HTML. One in four has an attachment of 500 KB."""
    chance = random.Random(1)
    words = b" ".join(message for _, message in corpus[-300:]).decode("ascii", "ignore").split()
    words = [word for word in words if word.isalpha()]
    for number in range(count):
        lines = [" ".join(chance.choices(words, k=20)) + "\u2026" for _ in range(110)]
        rows = [_row(line, chance, 80) for line in lines]
        message = EmailMessage()
        message["From"], message["To"] = "news@example.com", "alice@example.org"
        message["Subject"] = lines[0][:60]
        message.set_content("\n".join(lines), cte="quoted-printable")
        page = f'<div style="display:none">{lines[1]}</div><table>{"".join(rows)}</table>'
        message.add_alternative(page, subtype="html", cte="quoted-printable")
        if number % 4 == 0:
            message.add_attachment(chance.randbytes(500_000), "application", "pdf")
        yield bytes(message)
