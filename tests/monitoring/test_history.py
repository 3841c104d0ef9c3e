"""Finding out what happened to a message, teaching it, and erasing a user."""

import fcntl
import os
import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbmilter.config.settings import History, Settings
from nbmilter.monitoring import history as files
from nbmilter.monitoring import history_writer
from nbmilter.monitoring.history import Record
from tests import samples
from tests.filter.deciding import mail_from
from tests.learning.office import Office
from tests.learning.test_end_to_end import arrival
from tests.mail.test_exports import report
from tests.monitoring.helpdesk import ANN, BOB, PAT, Helpdesk, history
from tests.servers.base import wait_until
from tests.servers.daemon import ENGINES, Daemon
from tests.servers.dovecot import Dovecot
from tests.servers.postfix import Postfix


@pytest.mark.parametrize("engine", ENGINES)
def test_the_ticket(trained_site, engine):
    site, message = trained_site, samples.message("tricky.raffle", 1)
    with (
        Daemon(site, engine=engine, thresholds={"reject": 5}) as daemon,
        Postfix(daemon.listen) as postfix,
    ):
        assert postfix.send(message, to=[ANN]).code == 550
        [found] = wait_until(lambda: history(site, "--from", "rowing.example.net", "--to", ANN))
        assert (found["verdict"], found["action"], found["to"]) == ("spam", "reject", [ANN])
        assert f"{found['id']}: milter-reject" in postfix.log()
        assert sum(found["fields"].values()) == pytest.approx(found["score"], abs=0.15)
        assert re.search(
            r"decided by: +model\n(?s:.*)\nbaseline",
            site.run("history", "--id", found["id"]).stdout,
        )

        assert site.json("learn", "--ham-id", found["id"])["learned"] == 1
        model = site.json("status")["model"]
        wait_until(lambda: daemon.stamp(message).model == model)
        delivered = postfix.deliver(message, to=[ANN])
    assert b"verdict=ham" in delivered and b"rule=unproven_correspondent" in delivered
    assert site.learn(ham=[delivered])["already_known"] == 1
    assert site.json("status")["ham"] == 251


def test_mail_that_is_released_from_quarantine_reaches_the_inbox(trained_site):
    quarantine = {"thresholds": {"reject": 5}, "rejection": {"action": "quarantine"}}
    message = b"X-Spam-Flag: YES\n" + samples.message("tricky.raffle", 1)
    with (
        Dovecot() as dovecot,
        Daemon(trained_site, **quarantine) as daemon,
        Postfix(daemon.listen, lmtp=dovecot.lmtp) as postfix,
        dovecot.imap(ANN) as client,
    ):
        assert postfix.send(message, to=[ANN]).code == 250
        [held] = wait_until(lambda: history(trained_site, "--to", ANN))
        postfix.run("postsuper", "-H", held["id"])
        postfix.run("postqueue", "-f")
        assert arrival(client, message)[0] == "INBOX"


def test_searching(trained_site):
    site = trained_site
    with Helpdesk(site, workers=1, block={"senders": ["pest.example"]}) as desk:
        first, _ = desk.receive(to="Ann+x@example.org")
        blocked, stored = desk.receive("a@pest.example", to=f"{BOB} joann@example.org")
        outgoing, _ = desk.send(mail_from(ANN), login=ANN, sender=ANN, recipients=[PAT])
        site.run("check", "--via", desk.listen, "-", stdin=stored, exits=[1])

    def ids(*options):
        return [each["id"] for each in history(site, *options)]

    assert ids() == ids("--since", "2020-01-01") == [first, blocked, outgoing]
    assert ids("--until", "2020-01-01") == ids("--id", first[:-1]) == []
    assert ids("--to", "ANN@example.org") == ids("--to", "ann") == ids("--from", PAT) == [first]
    assert ids("--verdict", "Spam") == ids("--from", "pest.example") == [blocked]
    assert ids("--id", re.search(rb"Message-ID: (\S+)", stored)[1].decode()) == [blocked]
    assert "Subject" not in site.run("history").stdout.title()
    site.configure(block={})
    explained = site.run("explain", "-", stdin=stored).stdout
    assert explained.startswith("On delivery: spam, score 1000.00, decided by: block\nToday: ham")
    assert "block list" in site.run("learn", "--ham-id", blocked).stderr
    assert "not scored" in site.run("learn", "--ham-id", outgoing, exits=[2]).stderr
    assert "no message" in site.run("learn", "--ham-id", "Q0", exits=[2]).stderr


def test_a_recorded_message_is_the_lesson_that_its_copy_is_even_while_untrained(site):
    with Helpdesk(site) as desk:
        (first, one), (second, other) = (desk.receive(kind="spam") for _ in range(2))
    assert site.learn(ham=[one])["learned"] == 1
    assert "is now a correspondent" in site.run("learn", "--ham-id", first).stdout
    counts = site.json("learn", "--spam-id", first, "--spam-id", second)
    assert (counts["moved"], counts["learned"]) == (1, 1)
    assert PAT not in site.run("senders", "--user", ANN).stdout
    assert site.json("forget", site.save([other]))["forgotten"] == 1
    assert site.json("status")["spam"] == 1
    [row, *_] = site.run("lessons", "--each").stdout.splitlines()[1:]
    assert PAT in row and row.endswith("the voter has voted on it since")


def test_the_lesson_in_another_filters_report_is_the_original(site):
    wrapped = b"X-Spam-Flag: YES\n" + report(mail_from(PAT, "spam"))
    with Helpdesk(site) as desk:
        queue_id, _ = desk.send(wrapped, recipients=[ANN], sender=PAT)
    site.run("learn", "--spam-id", queue_id)
    assert site.learn(spam=[wrapped])["already_known"] == 1


def test_a_disk_that_hangs_or_fails_loses_history_and_delays_no_mail(trained_site):
    with Helpdesk(trained_site, workers=1) as desk:
        desk.flushed()
        with (
            history_writer._locked(trained_site.settings, fcntl.LOCK_EX),
            desk.client() as client,
        ):
            for _ in range(2 * history_writer.MOST_WAITING):
                assert client.ask(b"\nhello", sender=PAT).added
            assert desk.metric("nbmilter_errors_total", kind="history") > 0
        wait_until(lambda: history(trained_site, "--id", desk.receive()[0]))
        [segment] = (trained_site.state / "history").glob("*.features")
        segment.unlink()
        segment.symlink_to("/dev/full")
        desk.receive()
        wait_until(lambda: "history not written" in desk.log())
        later, _ = desk.receive()
    assert history(trained_site, "--id", later)


def write(site_settings, count, size=0):
    writer = history_writer.Writer(lambda: site_settings, pytest.fail)
    for number in range(count):
        writer._write(
            [(Record(time.time(), "ham", "accept", id=str(number)), bytes(size))], site_settings
        )
    writer.close()


@settings(max_examples=25)
@given(st.integers(0, 400))
def test_a_record_that_was_cut_short_harms_no_other(tmp_path_factory, length):
    own = Settings(state=tmp_path_factory.mktemp("state"))
    write(own, 5)
    [segment] = files.segments(own)
    whole = segment.read_bytes()[:length]
    segment.write_bytes(whole)
    time.sleep(0.002)
    write(own, 2)
    expected = [*range(whole.count(b"}")), 0, 1]
    assert [int(record.id) for record in files.read(own, Record)] == expected


def test_it_is_bounded_by_size_and_age_and_features_go_first(tmp_path):
    own = Settings(state=tmp_path, history=History(megabytes=1), workers=1)
    write(own, 500, size=5000)
    paths = list(files.folder(own).iterdir())
    assert 900_000 < sum(path.stat().st_size for path in paths) < 1_020_000
    assert {path.stat().st_mode & 0o007 for path in paths} == {0}
    assert len(list(files.read(own, Record))) == 500
    for path in paths:
        os.utime(path, (0, time.time() - 15 * 86400))
    history_writer.prune(own)
    assert [path.name for path in files.folder(own).iterdir()] == ["lock"]


@pytest.mark.parametrize("zoe", ["zoe.quill@example.org", "zoe.quill"])
def test_erasing_a_user_leaves_no_trace_and_spares_the_others(trained_site, zoe):
    site, office, own = trained_site, Office(trained_site), "zoe.quill@example.org"
    with Helpdesk(site, workers=1, history={"subjects": True}) as desk:
        for to in (own, "zq.alias@example.org", f"zoe.quill+x@example.org {BOB}"):
            _, stored = desk.receive(to=to)
            office.put(f"X-Original-To: {to.split()[0]}\n".encode() + stored, ".Junk", "S", zoe)
        office.put(mail_from(own), "", "RS", BOB)
        office.put(mail_from(PAT), "", "RS", BOB)
        office.retrain()
        desk.send(mail_from(own), login=zoe, sender=own, recipients=["new@client.example"])
        desk.receive(above=f"Subject: For {own}\n", to=BOB)
        desk.flushed()
        wait_until(lambda: "written to" in site.run("senders", "--user", zoe).stdout)
        assert site.json("forget", "--user", own, "--erase")["votes_erased"] == 3
        desk.receive(to=BOB)
    site.run("backup", site.folder / "backup")
    for path in [site.folder / "backup", *site.state.rglob("*")]:
        assert path.is_dir() or not re.search(rb"zoe|quill|zq\.alias", path.read_bytes()), path
    assert [each["to"] for each in history(site, "--to", BOB)] == [[BOB]] * 3
    assert PAT in site.run("senders", "--user", BOB).stdout
    assert office.lessons() == (252, 250)
    assert "nothing is known" in site.run("forget", "--user", zoe, "--erase", exits=[2]).stderr


def test_erasing_finds_a_bare_login_and_an_address_within_another(site):
    with Helpdesk(site) as desk:
        desk.send(
            mail_from("sales@example.org"),
            login="zoe",
            sender="sales@example.org",
            recipients=[PAT],
        )
        desk.send(mail_from(PAT), sender="list-zoe=example.org@client.example", recipients=[BOB])
        wait_until(lambda: PAT in site.run("senders", "--user", "zoe", exits=(0, 2)).stdout)
    office = Office(site)
    office.put(mail_from(PAT), "", "RS", "zoe@example.org")
    office.retrain()
    site.run("forget", "--user", "zoe@example.org", "--erase")
    assert [x for x in site.state.rglob("*") if x.is_file() and b"zoe" in x.read_bytes()] == []


def test_erasing_spares_a_namesake_elsewhere(trained_site):
    with Helpdesk(trained_site) as desk:
        desk.receive("bob@client.example", to=ANN)
        desk.receive(to=BOB)
    trained_site.run("forget", "--user", "bob", "--erase")
    assert [each["from"] for each in history(trained_site)] == ["bob@client.example"]


def test_erasing_an_outsider_spares_a_user_of_that_name(site):
    with Helpdesk(site) as desk:
        desk.receive("bob@client.example", to=ANN)
        desk.send(mail_from(BOB), login="bob", sender=BOB, recipients=[PAT])
        wait_until(lambda: PAT in site.run("senders", "--user", "bob", exits=(0, 2)).stdout)
    site.run("forget", "--user", "bob@client.example", "--erase")
    assert [each["from"] for each in history(site)] == [BOB]
    assert PAT in site.run("senders", "--user", "bob").stdout
