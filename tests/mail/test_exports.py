"""Mail as people keep it: wrapped, deleted, labelled, and saved by all kinds of program."""

import base64
import bz2
import gzip
import io
import lzma
import struct
import tarfile
import time
import zlib

import pytest
from msgspec.structs import replace

from nbmilter.classifier import example
from nbmilter.labels import Label
from nbmilter.mail import identity
from nbmilter.mail.message import parse
from nbmilter.mail.stored import gather
from nbmilter.mailboxes.labelled import Tally, each_example
from nbmilter.store import database
from nbmilter.store.ledger import Ledger
from tests import samples
from tests.hostile import parts
from tests.learning.office import Office, digest, stamped

A, B, C = samples.ham(3)
[SPAM] = samples.spam(1)
SEPARATOR = b"From - Mon Mar  3 08:00:00 2025\n"
ATTACHED = b"Content-Type: message/rfc822\n\n"
PICTURE = b"Content-Type: image/png\n\n" + base64.encodebytes(bytes(range(256)) * 3000)
LARGE = parts(b"\nBuy", PICTURE).replace(b"boundary=", b"boundary=in").replace(b"\n--", b"\n--in")
SIGNATURE = b"Content-Type: application/pgp-signature\n\nsigned"
INNER_FORWARD = b"Content-Type: multipart/mixed; boundary=in\n\n--in\n%s--in--\n" % (
    ATTACHED + SPAM + b"\n"
)


def report(message, kind=b"message/rfc822"):
    return parts(
        b"\n" + b"It is spam. " * 99,
        b"Content-Type: %s; x-spam-type=original\n\n%s" % (kind, message),
    )


def forward(*messages, cover=b"FYI"):
    return parts(b"\n" + cover, *(ATTACHED + message for message in messages))


def examples(path, label=Label.HAM):
    tally = Tally(print)
    found = each_example([str(path)], label, lambda each: each.example.copy, tally)
    return list(found), tally


def copies(*messages):
    return [example.of_mail(gather([message], "")).copy for message in messages]


@pytest.mark.parametrize(
    ("saved", "meant"),
    [
        (report(SPAM), [SPAM]),
        (report(SPAM, b"text/plain").replace(b"\n", b"\r\n"), [SPAM]),
        (report(LARGE), [LARGE]),
        (forward(SPAM), [SPAM]),
        (forward(A, B), [A, B]),
        (parts(b"\nFYI", PICTURE[:200_000], ATTACHED + SPAM), [SPAM]),
        (forward(SPAM).replace(b"rfc822", b"global"), [SPAM]),
        (forward(SPAM).replace(b"multipart/mixed", b"multipart/mixed (fwd)"), [SPAM]),
        (parts(INNER_FORWARD, b"\nA disclaimer"), [SPAM]),
        (parts(INNER_FORWARD, SIGNATURE).replace(b"/mixed", b"/signed", 1), [SPAM]),
        (
            parts(
                b"Content-Disposition: attachment; filename=a.eml\n"
                b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(SPAM)
            ),
            [SPAM],
        ),
        (b"From: a@example.org\n" + ATTACHED + report(SPAM), [SPAM]),
        (b"%-10d\n%s<?xml?><plist/>" % (len(A), A), [A]),
        (b"Microsoft Mail Internet Headers Version 2.0\n" + A, [A]),
        (b"My mail\n\n" + SEPARATOR + A + SEPARATOR + B, [A, B]),
        (b"".join(b"From Ann Lee <ann@example.org>\n%s\n" % x for x in (A, B, C)), [A, B, C]),
        (b"".join(SEPARATOR + b">" + SEPARATOR + x for x in (A, B, C)), [A, B, C]),
        (
            SEPARATOR
            + b"X-Mozilla-Status: 0009\n"
            + A
            + SEPARATOR
            + b"X-Mozilla-Status: 0001\n"
            + B,
            [B],
        ),
        (SEPARATOR + b"X-Status: AD\n" + A + SEPARATOR + b"X-Status: A\n" + B, [B]),
        (b"X-Gmail-Labels: Unread,Papierkorb\n" + A, []),
        (b"X-Gmail-Labels: Inbox,Spam reports\n" + A, [A]),
        (
            b"From: <MAILER-DAEMON@x>\n"
            b"Subject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA\n\nx",
            [],
        ),
    ],
    ids=lambda _: "",
)
def test_a_file_teaches_what_was_meant(tmp_path, saved, meant):
    (tmp_path / "saved").write_bytes(saved)
    assert examples(tmp_path / "saved")[0] == copies(*meant)


@pytest.mark.parametrize(
    "whole",
    [
        forward(SPAM, cover=b"What do you make of this? " * 30),
        b"Return-Path: <>\n" + forward(A),
        forward(A).replace(b"multipart/mixed", b"multipart/report"),
        forward(A, B).replace(b"multipart/mixed", b"multipart/digest"),
    ],
    ids=["much to say", "null sender", "report", "digest"],
)
def test_other_mail_with_a_message_attached_stays_whole(site, whole):
    assert examples(site.save([whole]))[0] == copies(whole)


def test_a_folder_of_ham_gives_neither_its_junk_nor_deleted_copies(site):
    names = [
        *("Inbox/cur/1:2,S", "Not spam/1", "spam-report.eml", "mh/1"),
        *("Inbox/cur/2:2,ST", "mh/,2", "Junk/cur/1:2,S", "Old spam/1", "Trash", "Junk.mbox.gz"),
        *("Gel&APY-schte Elemente/cur/1", "INBOX.Junk", "spam-2024"),
    ]
    for name, message in zip(names, samples.ham(len(names)), strict=True):
        (site.folder / "Mail" / name).parent.mkdir(parents=True, exist_ok=True)
        (site.folder / "Mail" / name).write_bytes(message)
    assert site.run("learn", "--ham", site.folder / "Mail").stdout.splitlines() == [
        "4 learned, 0 already known, 0 moved, 9 skipped",
        "  7 skipped: in a Junk or Trash folder",
        "  2 skipped: marked as deleted",
    ]
    assert site.json("learn", "--spam", site.folder / "Mail/Junk")["learned"] == 1


def test_a_forward_gives_no_ham_from_a_mailbox_and_blames_nobody_if_it_came_from_outside(site):
    office, phish = Office(site), stamped(forward(A), "ham")
    inbox = office.put(forward(SPAM), flags="S").parents[1]
    assert examples(inbox)[0] == []
    office.put(phish, ".Junk")
    office.retrain()
    assert office.labels([A, phish]) == [None, "spam"]


@pytest.mark.parametrize("between", [b"\n", b"\f\n", SEPARATOR])
def test_messages_that_run_on_without_being_an_mbox_are_refused(tmp_path, between):
    (tmp_path / "saved").write_bytes(between.join(b"Return-Path: <>\n" + x for x in (A, B, C)))
    found, tally = examples(tmp_path / "saved")
    assert (found, [reason[:16] for reason in tally.skipped]) == ([], ["several messages"])


def test_an_archive_is_refused_by_name(tmp_path):
    with tarfile.open(tmp_path / "junk.tgz", "w:gz") as archive:
        (member := tarfile.TarInfo("1.eml")).size = len(A)
        archive.addfile(member, io.BytesIO(A))
    found, tally = examples(tmp_path / "junk.tgz")
    assert (found, list(tally.skipped)) == ([], ["a tar archive; unpack it first"])


def test_learn_evaluate_and_retrain_unwrap_and_say_so(site):
    office, counted = Office(site), {"a spam filter's report": 5}
    spam, wrapped = samples.spam(5), [report(each) for each in samples.spam(5)]
    for message in wrapped:
        office.put(message, ".Junk", days_old=9)
    office.put(forward(A), flags="RS", days_old=9)
    assert office.retrain().unwrapped == counted | {"forwarded as an attachment": 1}
    assert (office.labels(spam), office.lessons()) == (["spam"] * 5, (0, 5))
    assert site.learn(spam=wrapped)["unwrapped"] == counted
    assert office.lessons() == (0, 5)
    given = "--ham", site.save(samples.ham(5)), "--spam", site.save(wrapped)
    assert site.json("evaluate", *given)["unwrapped"] == counted


@pytest.mark.parametrize(
    "saved",
    [report(SPAM), b"Subject: [SPAM] x\n" + A, b"Subject: =?utf-8?B?S8O2bG4?=\n" + A],
    ids=["wrapped", "tagged", "encoded"],
)
def test_mail_that_the_first_release_learned_is_not_learned_again(site, saved):
    mail = gather([saved], "")
    former = identity.former_digest(parse(mail.raw), mail.raw, mail.body_digest)
    site.learn(spam=[B])
    with database.writing(site.settings) as connection:
        ledger = Ledger(connection)
        [vote] = ledger.votes()
        ledger.save_run(ledger.last_run()._replace(checksum=0))
        ledger.delete_votes([vote])
        ledger.add_votes([replace(vote, copy=replace(vote.copy, digest=former, fields=7))])
    assert site.learn(spam=[saved])["already_known"] == 1
    with database.reading(site.settings) as connection:
        votes = Ledger(connection).votes()
    assert (site.json("status")["spam"], former in {vote.copy.digest for vote in votes}) == (
        1,
        False,
    )
    assert [votes[-1].copy] == examples(site.save([saved]))[0]


@pytest.mark.parametrize("is_flagged", [False, True])
def test_a_folder_of_mostly_spam_gives_no_ham_and_is_named_once(site, is_flagged):
    office, spam, ham = Office(site), samples.spam(60), samples.ham(60)
    for folder, messages in (".Junk", spam[:40]), ("", ham[:40]), (".Work", ham[40:]):
        for message in messages:
            office.put(message, folder, "S", days_old=9)
    for number, message in enumerate(spam[40:]):
        marked = stamped(message, "spam") if is_flagged and number else message
        office.put(marked, ".Rubbish", "S", days_old=9)
    assert "Rubbish: 20 of 20 are spam" in site.run("retrain").stderr
    office.put(samples.ham(1, 99)[0], ".Rubbish", "S", days_old=9)
    office.report("rescue", stamped(samples.spam(1, 99)[0], "spam"), "INBOX.Rubbish")
    assert site.run("retrain").stderr == ""
    assert office.lessons() == (60, 40)
    assert digest(spam[40]) not in {vote.copy.digest for vote in office.votes()}


def greedy_xz():
    """Its block's header asks for a dictionary of 4 GB."""
    packed = bytearray(lzma.compress(A))
    packed[16] = 40
    packed[20:24] = struct.pack("<I", zlib.crc32(packed[12:20]))
    return bytes(packed)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: bz2.compress(bytes(45 << 20)) * 9, "expands to"),
        (lambda: gzip.compress(A) + bytes(2 << 20), "mostly padding"),
        (greedy_xz, "too much memory"),
    ],
)
def test_a_users_bad_file_is_refused_quickly_and_named_once(site, make, reason):
    office = Office(site)
    office.put(SPAM, ".Junk")
    content = make()
    for _ in range(20):
        office.put(content, ".Junk")
    started = time.process_time()
    [problem] = office.retrain().problems
    assert time.process_time() - started < 3
    assert ("and 19 more" in problem, reason in problem) == (True, True)
    assert (office.retrain(days_later=9).problems, office.lessons()) == ([], (0, 1))
