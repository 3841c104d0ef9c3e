import bz2
import gzip
import lzma
from importlib import import_module

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbmilter.classifier import example
from nbmilter.mailboxes import batch, reading
from nbmilter.mailboxes.unpacking import ZSTD
from tests import samples

SEPARATOR = b"From a@example.net Mon Mar  3 08:00:00 2025\n"
QUOTING = b"From: a@example.net\nSubject: quoting\n\nHello\n\nFrom here on\nNote: all is well\n"
MESSAGES = [*samples.ham(3), QUOTING, *samples.spam(3)]
MBOX = b"".join(SEPARATOR + each.replace(b"\nFrom ", b"\n>From ") + b"\n" for each in MESSAGES)


def examples(*paths):
    return list(batch.each_message(map(str, paths), example.of_mail))


def alone(messages):
    return [example.of_mail(reading.gather([message], "")) for message in messages]


@pytest.mark.parametrize(
    "saved",
    [
        bytes,
        gzip.compress,
        bz2.compress,
        lzma.compress,
        import_module(ZSTD).compress,
        lambda mbox: mbox.replace(b"\n", b"\r\n"),
        lambda mbox: mbox.replace(b"\n", b"\r"),
        lambda mbox: b"\xef\xbb\xbf\n" + mbox,
        lambda mbox: mbox.replace(SEPARATOR, b"From - \n"),
    ],
)
def test_an_mbox_gives_the_same_lessons_as_its_messages(tmp_path, saved):
    (tmp_path / "box").write_bytes(saved(MBOX))
    assert examples(tmp_path / "box") == alone(MESSAGES)


@given(st.lists(st.integers(0, 140_000), min_size=1, max_size=4))
def test_a_separator_is_found_wherever_it_falls(tmp_path_factory, sizes):
    messages = [QUOTING[:38] + (b"x" * 70 + b"\n") * (n // 71) + b"y" * (n % 71) for n in sizes]
    path = tmp_path_factory.getbasetemp() / "falls.mbox"
    path.write_bytes(b"".join(SEPARATOR + message + b"\n" for message in messages))
    assert [each.copy.digest for each in examples(path)] == [
        each.copy.digest for each in alone(messages)
    ]


def test_a_maildir_is_its_cur_and_new(tmp_path):
    names = ["cur/1:2,S", "new/2", "tmp/3", "dovecot.index", ".Junk/cur/4", "Junk/cur/5"]
    for name, message in zip(names, MESSAGES, strict=False):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(message)
    assert examples(tmp_path) == alone(MESSAGES[:2])


def test_a_folder_that_happens_to_be_called_new_hides_no_other(tmp_path):
    for name, message in zip(("new", "old"), MESSAGES, strict=False):
        (tmp_path / name).mkdir()
        (tmp_path / name / "message").write_bytes(message)
    assert examples(tmp_path) == alone(MESSAGES[:2])


def test_many_files_come_back_in_order(site):
    messages = samples.ham(500)
    assert examples(site.save(messages)) == alone(messages)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"%PDF-1.4\n", "not mail"),
        (b"CRYPTED\x03\x07\x02", "encrypted by Dovecot; use the IMAP source"),
        (gzip.compress(QUOTING)[:-20], "damaged compressed file"),
        (gzip.compress(b"x" * 2**20) * 1000, "expands to over 250 times its size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_skipped_with_its_reason_and_the_rest_are_read(site, content, reason):
    skipped, good = examples(site.save([content, QUOTING]))
    assert skipped.reason.startswith(reason)
    assert [good] == alone([QUOTING])
