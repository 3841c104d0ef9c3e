"""Mail that tries to hurt is read within its limits, and hides nothing behind them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbmilter.classifier import example, features
from nbmilter.labels import Verdict
from nbmilter.mail import stamp
from nbmilter.mail.excerpt import PART_BYTES, TOTAL_BYTES
from tests import hostile
from tests.mail.reading import gather, read

NEEDLE = b"the text that matters"


@pytest.mark.parametrize("name", hostile.PAST_A_LIMIT)
def test_past_a_limit_it_says_which_and_reads_the_text(name):
    limit, shape = hostile.PAST_A_LIMIT[name]
    data = shape(NEEDLE)
    message = read(data)
    assert limit in message.limits
    assert NEEDLE.decode() in message.text
    assert message.header("subject") == "hello"
    assert len(gather(data).raw.data) <= TOTAL_BYTES + 2 * PART_BYTES


@pytest.mark.parametrize("name", hostile.WITHIN_LIMITS)
def test_within_the_limits_it_reads_the_text(name):
    message = read(hostile.WITHIN_LIMITS[name](NEEDLE))
    assert not message.limits
    assert NEEDLE.decode() in message.text


def test_no_real_mail_reaches_a_limit(corpus):
    assert [path for _, path in corpus if read(path.read_bytes()).limits] == []


@given(st.integers(1000, 70_000), st.integers(0, 9000), st.integers(0, 9000))
def test_line_ends_and_chunks_change_nothing(chunk, attachment_lines, text_lines):
    attachment = hostile.ATTACHMENT[4:] + hostile.BASE64_LINE * attachment_lines
    data = hostile.parts(attachment, b"\n" + hostile.numbered(b"%060d\n", text_lines))
    clean, other = gather(data), gather(data.replace(b"\n", b"\r\n") + b"\r\n", chunk)
    assert example.of_mail(clean) == example.of_mail(other)


FRAGMENTS = [
    *(b"\n", b"\n\n", b"\r", b" ", b"\0", b"\xff", b"=", b"=\n", b":", b";", b"--b", b"--b--"),
    *(b"From: ", b"Subject: ", b"Date: ", b"Received: x; 1 Jan 99999 25:61 +9999", b"=?utf-7?q?+2"),
    *(b"X-NBMilter: verdict=ham; score=1; probability=1; model=m; received=", b"?=", b"9" * 30),
    *(b"\nContent-Type: ", b"multipart/mixed; boundary=b", b"message/rfc822", b"text/html"),
    *(b"; charset=", b"utf-16", b"utf-7", b"; name*=utf-8''%", b"\nContent-Transfer-Encoding: "),
    *(
        b"base64",
        b"quoted-printable",
        b"<",
        b">",
        b"<b hidden>",
        b"</b>",
        b"&#",
        b"xd800;",
        b"<!--",
    ),
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=6), max_size=60).map(b"".join))
def test_any_bytes_give_sorted_distinct_features_that_can_be_spelt(data):
    message = read(b"From: a\n" + data)
    found = example.of_message(message, b"").features.tolist()
    assert found == sorted(set(found))
    assert set(found) == features.spellings(message.as_the_daemon_saw_it()).keys()
    assert len(features.extract(read(data)))


NAMES = st.lists(st.sampled_from(["size", "from", "message-id"])).map(tuple)
STAMPS = st.builds(
    stamp.Stamp,
    st.sampled_from(Verdict),
    st.integers(-100_000, 100_000).map(lambda hundredths: hundredths / 100),
    st.integers(0, 10_000).map(lambda parts: parts / 10_000),
    st.just("0123456789ab"),
    st.none() | st.integers(0, 5000),
    NAMES.map(lambda names: names[:3]),
    NAMES.map(lambda names: names[:3]),
    st.sampled_from(["", "allow"]),
    st.sampled_from(["", "relay"]),
    st.sampled_from(["", "1799073850.a166493bc837b1ca8eac"]),
)


@given(STAMPS)
def test_a_stamp_reads_back(written):
    assert stamp.read(str(written)) == written


@given(STAMPS, st.integers(0, 120), st.text() | st.sampled_from(["nan", "1e999", "-", "; score="]))
def test_a_damaged_stamp_is_sane_or_nothing(written, at, junk):
    found = stamp.read(str(written)[:at] + junk + str(written)[at:])
    assert found is None or (abs(found.score) < float("inf") and 0 <= found.probability <= 1)
