import hashlib

import pytest

from nbmilter.classifier import features
from nbmilter.classifier.features import FIELD_SHIFT, Field
from tests.mail.reading import read

MESSAGE = """\
Received: from relay.example.net by mx.example.org; Mon, 3 Mar 2025 08:00:00 +0000
From: Shop <shop@example.net>
To: alice@example.org
Subject: =?utf-8?q?Caf=C3=A9?= offer
X-Mailer: Sender 1.0
Content-Type: text/html; charset=utf-8

<p align="center">Don't miss it: $5 off, сегодня, 今天. Extraordinarily good!</p>
""".encode()

# Stored lessons hold these hashes. A release may add a line or drop one, and never change one.
GOLDEN = {
    "RECEIVED": "801a883d38c7",
    "SUBJECT": "fba80a8c5a9b",
    "ADDRESSES": "5cc5ce94a3f6",
    "HEADERS": "ae5bd6f06c0d",
    "STRUCTURE": "c891fbad6f22",
    "TEXT": "34aa6b684d6e",
    "WORDS": "793f97502ddc",
    "BODY_WORDS": "c04dd8bf6fd7",
    "HEADER_ORDER": "a98eeebfed5d",
    "HEADER_WORDS": "bfeb5bf0dcd5",
}


def of(data):
    return features.extract(read(data).as_the_daemon_saw_it()).tolist()


def test_a_stored_hash_keeps_its_meaning():
    found = features.extract(read(MESSAGE))
    runs = {field.name: found[found >> FIELD_SHIFT == field].astype("<u4") for field in Field}
    digests = {name: hashlib.sha256(run.tobytes()).hexdigest()[:12] for name, run in runs.items()}
    assert digests == GOLDEN


@pytest.mark.parametrize(
    "header",
    [
        b"X-Spam-Flag: YES",
        b"X-Spam-Status: Yes, score=9",
        b"X-Bogosity: Spam",
        b"X-Rspamd-Score: 9",
        b"X-Some-Other-Filter: junk",
        b"X-NBMilter: verdict=spam",
        b"Delivered-To: alice@example.org",
        b"Status: RO",
    ],
)
def test_no_verdict_or_delivery_header_is_a_feature(header):
    assert of(header + b"\n" + MESSAGE) == of(MESSAGE)


@pytest.mark.parametrize(
    "tag",
    [
        b"***SPAM*** ",
        b"[SPAM] ",
        b"[Possible Spam 7.1] ",
        b"{Spam?} ",
        b"SPAM: ",
        b"[SPAM]",
        b"++ Bulk ++ ",
        b"[?? Probable Spam] ",
        b"**********SPAMVERDACHT********** ",
        "[СПАМ] ".encode(),
    ],
)
def test_another_filters_tag_in_the_subject_is_no_feature(tag):
    assert of(MESSAGE.replace(b"Subject: ", b"Subject: " + tag)) == of(MESSAGE)


def test_a_delivered_copy_is_read_as_the_daemon_read_it():
    delivery = (
        b"Received: by store.example.org with LMTP\n"
        b"X-NBMilter: verdict=ham; score=0; probability=0; model=m; received=1; lacks=message-id\n"
        b"Received: from relay.example.net by mx.example.org (Postfix)\n"
        b"Message-Id: <added@mx.example.org>\n"
    )
    assert of(delivery + MESSAGE) == of(MESSAGE.replace(b"\n", b"\r\n"))
