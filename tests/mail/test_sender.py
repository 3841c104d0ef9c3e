import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbmilter.mail import address, sender
from tests.mail.reading import read


def authors(*lines):
    head = "".join(f"From: {line}\n" for line in lines)
    return list(map(str, sender.authors(read(f"{head}Subject: x\n\nhello".encode()))))


@pytest.mark.parametrize(
    "line",
    [
        "ann@example.org",
        "Ann <Ann@Example.ORG.>",
        "Ann\n Smith\n\t<ann@example.org>",
        '"Smith, Ann" <ann@example.org>',
        "Smith, Ann <ann@example.org>",
        "=?utf-8?q?M=C3=BCller=2C_Ann?= <ann@example.org>",
        "=?utf-8?q?=22?= <ann@example.org>",
        "=?utf-8?q?<bob@example.net>_(?= <ann@example.org>",
        "help@shop.example <ann@example.org>",
        '"<bob@example.net>" <ann@example.org>',
        '"bob@example.net" ann@example.org',
        "ann@example.org (Ann (not <bob@example.net>) \\) Smith)",
        '"Ann :-(" <ann@example.org>',
        '<"ann"@example.org>',
        "<@relay.example,@other.example:ann@example.org>",
        "Team: ann@example.org;",
        "x" * 5000 + " <ann@example.org>",
    ],
)
def test_one_sender_however_it_is_spelt(line):
    assert authors(line) == ["ann@example.org"]


@pytest.mark.parametrize(
    "lines",
    [[], ["Ann"], ["<>"], ["a@x.example, b@y.example"], ["a@x.example", "b@y.example"]],
)
def test_no_address_or_several_make_no_sender(lines):
    head = "".join(f"From: {line}\n" for line in lines)
    assert sender.of(read(f"{head}Subject: x\n\nhello".encode())) is None


@pytest.mark.parametrize("mark", '("<\\,@')
def test_runs_of_punctuation_take_little_time(mark):
    started = time.process_time()
    assert authors(*["ann@example.org " + mark * 290] * 2)[0] == "ann@example.org"
    authors(*[mark * 40_000] * 5)
    assert time.process_time() - started < 1


@given(st.from_regex(address._PLAIN, fullmatch=True))
def test_the_quick_way_to_read_a_line_agrees_with_the_slow(line):
    assert address.in_header(line, 2000) == address.in_header(f"{line} ", len(line) + 1)


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126, exclude_characters="=")))
def test_no_quoted_name_changes_the_sender(name):
    quoted = name.replace("\\", "\\\\").replace('"', '\\"')
    assert authors(f'"{quoted}" <ann@example.org>') == ["ann@example.org"]
