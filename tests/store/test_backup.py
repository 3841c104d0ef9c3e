import pytest

from tests import samples
from tests.command import Site
from tests.servers.base import wait_until
from tests.servers.daemon import Daemon

UNSEEN = [*samples.ham(3, first=5000), *samples.spam(3, first=5000)]


def standing(site):
    scores = [each["score"] for each in site.check(site.save(UNSEEN))]
    return scores, site.json("status")["model"], site.run("lessons", "--json").stdout


def test_a_site_moves_to_postgresql_and_back(trained_site, postgresql, tmp_path_factory):
    file, before = tmp_path_factory.mktemp("backups") / "backup", standing(trained_site)
    trained_site.run("backup", file)
    for database in (postgresql.new_database(), None):
        assert file.stat().st_mode & 0o777 == 0o600
        site = Site(tmp_path_factory.mktemp("site"), database=database)
        site.run("restore", file)
        assert standing(site) == before
        site.run("backup", file)
    assert list(file.parent.iterdir()) == [file]


def test_restoring_over_lessons_is_asked_for_and_reaches_a_running_daemon(site, new_database):
    site.configure(database=new_database(), minimum_lessons={"tag": 1})
    site.learn(ham=samples.ham(5), spam=samples.spam(5))
    with Daemon(site) as daemon:
        first = daemon.stamp(UNSEEN[0])
        site.run("backup", site.folder / "backup")
        site.learn(spam=UNSEEN)
        wait_until(lambda: daemon.stamp(UNSEEN[0]).model != first.model)
        assert "--replace" in site.run("restore", site.folder / "backup", exits=(2,)).stderr
        site.run("restore", "--replace", site.folder / "backup")
        wait_until(lambda: daemon.stamp(UNSEEN[0]).model == first.model)
        assert daemon.stamp(UNSEEN[0]).score == first.score


@pytest.mark.parametrize("kept", [0, 10, 500_000])
def test_a_broken_backup_changes_nothing(trained_site, kept):
    file, before = trained_site.folder / "backup", trained_site.json("status")
    trained_site.run("backup", file)
    file.write_bytes(file.read_bytes()[:kept])
    assert str(file) in trained_site.run("restore", "--replace", file, exits=(2,)).stderr
    assert trained_site.json("status") == before


def test_a_lost_ledger_does_not_untrain_the_site(trained_site):
    (trained_site.state / "ledger.sqlite").write_bytes(b"")
    refused = trained_site.run("learn", "--ham", "-", stdin=UNSEEN[0], exits=(2,))
    assert "`nbmilter restore` a backup" in refused.stderr
    assert trained_site.json("check", "-", stdin=UNSEEN[0])["verdict"] == "ham"
    assert "0 lessons of ham" in trained_site.run("rebuild").stdout


def test_an_empty_ledger_does_not_overwrite_a_backup(site):
    (site.folder / "backup").write_text("last night's")
    assert "nothing to back up" in site.run("backup", site.folder / "backup", exits=(2,)).stderr
    assert (site.folder / "backup").read_text() == "last night's"
