"""State from an older release opens whole, and state from a newer one is left alone."""

import json
import lzma
import shutil
from pathlib import Path

import pytest
import sqlalchemy as sa

from nbmilter.errors import Error
from nbmilter.learning.training import rebuild
from nbmilter.store import database, migrations, model_file, schema
from nbmilter.store.ledger import Ledger
from tests import samples

RELEASED = sorted((Path(__file__).parent / "released").iterdir())
NEXT_REVISION = """
from alembic import op
revision, down_revision = "2", "1"
def upgrade():
    op.execute("CREATE TABLE added (number INTEGER)")
"""


@pytest.mark.parametrize("stored", RELEASED, ids=lambda path: path.name)
def test_released_state_opens_with_the_same_lessons_and_scores(site, stored, new_database):
    """Never make these files again. A new format adds a folder beside them."""
    expected = json.loads((stored / "expected.json").read_text())

    def check():
        status = site.json("status")
        assert [status["ham"], status["spam"]] == expected["lessons"]
        scores = [each["score"] for each in site.check(stored / "unseen.mbox")]
        assert scores == pytest.approx(expected["scores"], abs=0.01)

    site.configure(minimum_lessons={"tag": 1})
    site.state.mkdir()
    for packed in stored.glob("*.xz"):
        (site.state / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
    site.run("migrate")
    check()
    backup = (site.state / "ledger.sqlite").rename(site.folder / "backup")
    model_file.path_in(site.state).unlink()
    site.configure(database=new_database())
    site.run("restore", backup)
    check()
    assert site.json("learn", "--ham", stored / "taught.eml")["already_known"] == 1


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
        assert Ledger(connection).lesson_counts() == {"ham": 2, "spam": 0}


def test_a_newer_model_is_not_overwritten(trained_site):
    path = model_file.path_in(trained_site.state)
    newer = path.read_bytes().replace(b"model 1 ", b"model 2 ", 1)
    path.write_bytes(newer)
    assert "upgrade nbmilter" in trained_site.run("rebuild", exits=(2,)).stderr
    assert path.read_bytes() == newer


def test_only_a_private_ledger_is_migrated_unasked(site, new_database, monkeypatch):
    site.configure(database=new_database())
    site.learn(ham=samples.ham(2))
    folder = Path(shutil.copytree(migrations.FOLDER, site.folder / "migrations"))
    (folder / "versions" / "format_2.py").write_text(NEXT_REVISION)
    monkeypatch.setattr(migrations, "FOLDER", folder)
    monkeypatch.setattr(schema, "FORMAT", "2")
    if site.settings.database:
        with pytest.raises(Error, match="run `nbmilter migrate`"):
            rebuild(site.settings)
        with database.writing(site.settings, migrate=True):
            pass
    assert rebuild(site.settings) == {"ham": 2, "spam": 0}
    with database.reading(site.settings) as connection:
        assert sa.inspect(connection).has_table("added")
