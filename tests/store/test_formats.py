"""State from an older release opens whole, and state from a newer one is left alone."""

import json
import lzma
import shutil
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from nbmilter.classifier.features import Field
from nbmilter.store import database, model_file, schema
from nbmilter.store.ledger import Ledger
from tests import samples
from tests.command import Site
from tests.learning.office import Office, digest
from tests.servers.base import wait_until
from tests.servers.daemon import Daemon

RELEASED = sorted((Path(__file__).parent / "released").iterdir())
FORMAT_1 = RELEASED[0]


def unpack(stored, site):
    """Never make these files again. A new format adds a folder beside them."""
    site.configure(minimum_lessons={"tag": 1})
    site.state.mkdir()
    for packed in stored.glob("*.xz"):
        (site.state / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
    return json.loads((stored / "expected.json").read_text())


@pytest.mark.parametrize("stored", RELEASED, ids=lambda path: path.name)
def test_released_state_opens_with_the_same_lessons_and_verdicts(site, stored, new_database):
    expected = unpack(stored, site)

    def scores():
        status = site.json("status")
        assert [status["ham"], status["spam"]] == expected["lessons"]
        return [each["score"] for each in site.check(stored / "unseen.mbox")]

    assert scores() == pytest.approx(expected["scores"], abs=0.01)
    site.run("migrate")
    refitted = scores()
    assert [score >= 5 for score in refitted] == [score >= 5 for score in expected["scores"]]
    backup = site.folder / "backup"
    backup.write_bytes(lzma.decompress((stored / "ledger.sqlite.xz").read_bytes()))
    shutil.rmtree(site.state)
    site.configure(database=new_database())
    site.run("restore", backup)
    assert scores() == refitted
    assert site.json("learn", "--ham", stored / "taught.eml")["already_known"] == 1
    for user, standings in expected.get("senders", {}).items():
        rows = map(json.loads, site.run("senders", "--json", "--user", user).stdout.splitlines())
        assert {row["sender"]: row["standing"] for row in rows} == standings


def test_on_sqlite_a_restart_is_the_whole_upgrade(site):
    unpack(FORMAT_1, site)
    site.configure(retrain={"daily_cap": 9, "sender_cap": 9, "keep": {"days": 9, "at_least": 9}})
    with Daemon(site) as daemon:
        assert daemon.stamp(samples.message("spam", 5000)).verdict == "spam"
        wait_until(lambda: not model_file.is_of_an_older_format(site.state))
        model = site.json("status")["model"]
        wait_until(lambda: daemon.stamp(samples.message("ham", 5000)).model == model)


def test_a_migrated_ledger_has_the_tables_of_a_new_one(site):
    unpack(FORMAT_1, site)
    with database.reading(site.settings) as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_lesson_is_read_again_for_its_new_fields_while_it_is_in_a_mailbox(site):
    unpack(FORMAT_1, site)
    office, taught = Office(site), (FORMAT_1 / "taught.eml").read_bytes()
    office.put(taught, "", "RS")
    office.retrain()
    fields = {lesson.copy.digest: lesson.copy.fields for lesson in office.selection().lessons}
    assert (fields.pop(digest(taught)), set(fields.values())) == (len(Field), {7})


def copy_to_postgresql(file, url):
    """The tables as they are, in whatever format."""
    tables, source = sa.MetaData(), sa.create_engine(f"sqlite:///{file}")
    sa.event.listen(
        tables, "column_reflect", lambda _, __, c: c.update(type=c["type"].as_generic())
    )
    tables.reflect(source)
    with source.begin() as reader, sa.create_engine(url).begin() as writer:
        tables.create_all(writer)
        for table in tables.sorted_tables:
            if rows := reader.execute(table.select()).mappings().all():
                writer.execute(table.insert(), list(map(dict, rows)))


def test_on_postgresql_a_daemon_filters_before_and_after_the_migration_that_it_waits_for(
    site, postgresql, tmp_path_factory
):
    expected, url = unpack(FORMAT_1, site), postgresql.new_database()
    copy_to_postgresql((site.state / "ledger.sqlite").rename(site.folder / "old"), url)
    trainer = Site(tmp_path_factory.mktemp("trainer"), database=url)
    with Daemon(site, database=url) as daemon:
        assert "run `nbmilter migrate`" in trainer.run("rebuild", exits=(2,)).stderr
        assert daemon.stamp(samples.message("spam", 5000)).verdict == "spam"
        trainer.run("migrate")
        status = trainer.json("status")
        assert [status["ham"], status["spam"]] == expected["lessons"]
        wait_until(lambda: daemon.stamp(samples.message("ham", 5000)).model == status["model"])
        assert daemon.stamp(samples.message("spam", 5000)).verdict == "spam"


def test_a_newer_ledger_is_refused_by_name_and_left_alone(site, new_database, monkeypatch):
    site.configure(database=new_database())
    site.learn(ham=samples.ham(2))
    with database.writing(site.settings) as connection:
        connection.execute(schema.version.update().values(version_num="99"))
        connection.execute(schema.release.update().values(release="7.1.0"))
    for command in (["status"], ["migrate"], ["learn", "--spam", site.save(samples.spam(1))]):
        assert "format 99, from nbmilter 7.1.0" in site.run(*command, exits=(2,)).stderr
    monkeypatch.setattr(schema, "FORMAT", "99")
    with database.reading(site.settings) as connection:
        assert Ledger(connection).last_run().lessons == {"ham": 2, "spam": 0}


def test_a_newer_model_is_not_overwritten(trained_site):
    path = model_file.path_in(trained_site.state)
    newer = path.read_bytes().replace(b"model 2 ", b"model 3 ", 1)
    path.write_bytes(newer)
    assert "upgrade nbmilter" in trained_site.run("rebuild", exits=(2,)).stderr
    assert path.read_bytes() == newer
