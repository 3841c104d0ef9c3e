"""Hosts with state folders of their own, on one PostgreSQL."""

import re
import subprocess
from contextlib import ExitStack, nullcontext

import psycopg
import pytest

from nbmilter.store import model_file
from tests import samples
from tests.command import Site
from tests.daemon.load import mail_load
from tests.filter.deciding import mail_from
from tests.learning.office import Office
from tests.servers.base import REPOSITORY, free_port, wait_until
from tests.servers.daemon import Daemon
from tests.servers.postfix import Postfix
from tests.servers.postgresql import PostgreSQL

[SPAM] = samples.spam(1)


@pytest.fixture
def host(tmp_path_factory):
    return lambda url: Site(tmp_path_factory.mktemp("host"), database=url)


def start(site, *arguments):
    return subprocess.Popen(site.command(*arguments), stderr=subprocess.PIPE, text=True)


def lessons(site):
    status = site.json("status")
    return status["ham"], status["spam"]


def test_trainers_at_once_on_an_empty_database_count_each_lesson_once(postgresql, host):
    url = postgresql.new_database()
    sites = [host(url) for _ in range(3)]
    folders = [site.save(samples.ham(100, first=50 * n)) for n, site in enumerate(sites)]
    runs = [start(site, "learn", "--ham", f) for site, f in zip(sites, folders, strict=True)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert sites[0].learn(ham=samples.ham(200))["already_known"] == 200
    model = sites[0].json("status")["model"]
    sites[1].run("rebuild")
    assert (sites[1].json("status")["model"], lessons(sites[1])) == (model, (200, 0))


def test_a_daemon_needs_only_read_access_and_checks_what_it_fetches(postgresql, host):
    url = postgresql.new_database()
    trainer, mx = host(url), host(url.replace("nbmilter@", "reader:s3cret@"))
    trainer.learn(ham=samples.ham(100), spam=samples.spam(100))
    with psycopg.connect(url) as admin:
        admin.execute("CREATE ROLE reader LOGIN")
        admin.execute("GRANT SELECT ON models, alembic_version, written_by TO reader")
        admin.execute("UPDATE models SET content = overlay(content placing sha512('') from 9000)")
    with Daemon(mx) as daemon:
        wait_until(lambda: "is damaged" in daemon.log())
        assert daemon.stamp(SPAM).verdict == "untrained"
        trainer.run("rebuild")
        wait_until(lambda: daemon.stamp(SPAM).verdict == "spam")
        model_file.path_in(mx.state).write_bytes(b"damaged")
        wait_until(lambda: model_file.path_in(mx.state).stat().st_size > 100)
    refused = mx.run("learn", "--spam", "-", stdin=SPAM, exits=(2,)).stderr
    assert "permission denied" in refused
    assert "s3cret" not in daemon.log() + refused


def test_a_letter_through_one_host_covers_the_reply_through_another(postgresql, host):
    url = postgresql.new_database()
    host(url).learn(ham=samples.ham(100), spam=samples.spam(100))
    with psycopg.connect(url) as admin:
        admin.execute("CREATE ROLE nbmilter_mx LOGIN")
        for grant in re.findall(r"GRANT .*;", (REPOSITORY / "docs/postgresql.md").read_text()):
            admin.execute(grant)
    reply, ann = mail_from("pat@client.example"), "ann@example.org"
    sites = [host(url.replace("nbmilter@", "nbmilter_mx@")) for _ in range(2)]
    with Daemon(sites[0]) as submission, Daemon(sites[1]) as mx:
        with submission.client(client="127.0.0.1") as webmail:
            webmail.ask(mail_from(ann), sender=ann, recipients=["pat@client.example"])
        wait_until(lambda: mx.stamp(reply, recipients=[ann]).override == "unproven_correspondent")
        assert " error " not in submission.log() + mx.log()


def test_a_ledger_that_starts_again_replaces_no_model_until_that_is_asked(postgresql, host):
    url = postgresql.new_database()
    trainer, newcomer = host(url), host(url)
    trainer.learn(ham=samples.ham(100), spam=samples.spam(100))
    with Daemon(host(url), workers=1) as daemon:
        wait_until(lambda: daemon.stamp(SPAM).verdict == "spam")
        with psycopg.connect(url) as admin:
            admin.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        for number in range(2):  # so that the new ledger has more runs than the lost one
            newcomer.learn(ham=samples.ham(1, first=number))
        wait_until(lambda: "started again" in daemon.log())
        refused = trainer.run("learn", "--spam", "-", stdin=SPAM, exits=(2,))
        assert "started again" in refused.stderr
        assert daemon.stamp(SPAM).verdict == "spam"
        newcomer.run("rebuild")
        trainer.learn(spam=[SPAM])
        wait_until(lambda: daemon.stamp(SPAM).verdict == "untrained")


def test_status_shows_no_password(postgresql, host):
    url = postgresql.new_database().replace("nbmilter@", "nbmilter:s3cret@") + "?password=s3cret"
    assert "s3cret" not in host(url).run("status").stdout


def test_the_database_stops_in_the_middle_of_a_retrain_under_load(host):
    with ExitStack() as stack:
        server = stack.enter_context(PostgreSQL())
        url = server.new_database()
        offices = [Office(host(url)) for _ in range(2)]
        offices[0].site.learn(ham=samples.ham(250), spam=samples.spam(250))
        for number, office in enumerate(offices):  # ten of the thirty are on both hosts
            for message in samples.spam(20, first=1000 + 10 * number):
                office.put(message, ".Junk", user=f"user{number}")
        daemons = [stack.enter_context(Daemon(host(url), workers=1)) for _ in range(2)]
        for daemon in daemons:
            wait_until(lambda daemon=daemon: daemon.stamp(SPAM).verdict == "spam")

        with Postfix(daemons[0].listen) as postfix, mail_load(postfix) as verdicts:
            # One retrain gets as far as its last write, and the other waits behind it.
            blocker, watcher = psycopg.connect(url), psycopg.connect(url, autocommit=True)
            blocker.execute("LOCK runs IN EXCLUSIVE MODE")
            runs = [start(office.site, "retrain") for office in offices]
            waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
            wait_until(lambda: watcher.execute(waiting).fetchone() == (2,))
            server.stop(immediate=True)
            assert [run.wait() for run in runs] == [2, 2]
            assert all("Traceback" not in run.stderr.read() for run in runs)

            daemons[1].stop()
            daemons[1].start()
            assert daemons[1].stamp(SPAM).verdict == "spam"
            wait_until(lambda: daemons[0].metric("nbmilter_model_stale_seconds") > 4)
            server.start()
            assert lessons(offices[0].site) == (250, 250)
            assert [run.wait() for run in [start(o.site, "retrain") for o in offices]] == [0, 0]

        assert set(verdicts) == {"ham", "spam"}
        assert lessons(offices[0].site) == (250, 280)
        offices[0].site.run("rebuild")
        model = offices[0].site.json("status")["model"]
        wait_until(lambda: {daemon.stamp(SPAM).model for daemon in daemons} == {model})
        assert "model loaded id=" + model in daemons[0].log()


@pytest.mark.parametrize("kind", ["SQL_ASCII", "PgBouncer", "several hosts"])
def test_databases_as_sites_have_them(postgresql, host, kind):
    url = postgresql.new_database(
        *(["-E", "SQL_ASCII", "-T", "template0"] if kind == "SQL_ASCII" else [])
    )
    with postgresql.pooled(url) if kind == "PgBouncer" else nullcontext(url) as url:
        if kind == "several hosts":
            url = url.replace("@", f"@127.0.0.1:{free_port()},")
        trainer = host(url)
        with Daemon(host(url), workers=1) as daemon:
            trainer.learn(ham=samples.ham(3000))
            trainer.learn(spam=[b"From: zo\xc3\xab@example.net\n\nBuy", *samples.spam(100)])
            wait_until(lambda: daemon.stamp(SPAM).verdict == "spam")
        assert trainer.json("status")["ledger"] == url
        assert "zoë@example.net" in trainer.run("lessons", "--each", "--label", "spam").stdout
