"""Made-up mail for the demo and the tests. The same arguments always give the same bytes.

As a script it prints messages: `sample_mail.py KIND FIRST [COUNT]`, where KIND is ham, spam or
one kind such as tricky.raffle. More than one message makes an mbox.
"""

import base64
import email.header
import email.utils
import random
import re
import sys
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path

STUFF = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
EPOCH = datetime(2025, 3, 3, 8, tzinfo=UTC)


def message(kind: str, number: int) -> bytes:
    chance = random.Random(f"{kind} {number}")
    group, _, name = kind.partition(".")
    stuff = STUFF[group][name or chance.choice(sorted(STUFF[group]))]

    def fill(text: str) -> str:
        return re.sub(r"{(\w+)}", lambda slot: chance.choice(STUFF["words"][slot[1]]), text)

    sender = fill(chance.choice(stuff["senders"]))
    domain = sender.partition("@")[2].rstrip(">")
    subject = fill(chance.choice(stuff["subjects"]))
    lines = [fill(sentence) for sentence in chance.sample(stuff["sentences"], 4)]
    lines.append(f"Ref. {chance.randrange(16**4):04x}-{number}")
    date = email.utils.format_datetime(EPOCH + timedelta(minutes=17 * number))
    headers = [
        f"Received: from {domain} ({domain} [198.51.100.{chance.randrange(1, 255)}])",
        f"\tby mx.example.org with ESMTP; {date}",
        f"From: {sender}",
        "To: alice@example.org",
        f"Subject: {subject if subject.isascii() else email.header.Header(subject).encode()}",
        f"Date: {date}",
        f"Message-ID: <{chance.getrandbits(64):016x}@{domain}>",
        "MIME-Version: 1.0",
    ]
    body = _html(lines, domain) if stuff.get("html") else _plain(lines)
    return "\n".join([*headers, body]).encode()


def _plain(lines: list[str]) -> str:
    text = "\n".join(lines)
    return f"Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: 8bit\n\n{text}\n"


def _html(lines: list[str], domain: str) -> str:
    paragraphs = "".join(f"<p>{line}</p>\n" for line in lines)
    page = f'<html><body>\n{paragraphs}<a href="https://{domain}/">More</a>\n</body></html>\n'
    text = base64.encodebytes(page.encode()).decode()
    return f"Content-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: base64\n\n{text}"


def mbox(messages: list[bytes]) -> bytes:
    separator = f"From sample@example.org {EPOCH.ctime()}\n".encode()
    return b"".join(separator + one + b"\n" for one in messages)


def main(kind: str, first: str, count: str = "1") -> None:
    messages = [message(kind, int(first) + offset) for offset in range(int(count))]
    sys.stdout.buffer.write(mbox(messages) if len(messages) > 1 else messages[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
