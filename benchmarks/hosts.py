"""What a full ledger costs on PostgreSQL, for the sizing in docs/postgresql.md."""

import tempfile

import psycopg

from benchmarks import mail
from benchmarks.commands import FULL_LEDGER
from benchmarks.table import timed
from tests import samples
from tests.command import Site
from tests.servers.base import wait_until
from tests.servers.daemon import Daemon
from tests.servers.postgresql import PostgreSQL


def main():
    with tempfile.TemporaryDirectory() as folder, PostgreSQL() as server:
        url = server.new_database()
        trainer, mx = (Site(tempfile.mkdtemp(dir=folder), database=url) for _ in range(2))
        corpus = list(mail.stretched(mail.read_corpus(mail.unpack_corpus(folder)), FULL_LEDGER))
        ham, spam = (trainer.save(mail.labelled(corpus, label)) for label in ("ham", "spam"))
        seconds = timed(trainer.run, "learn", "--ham", ham, "--spam", spam)()
        print(f"Learning {FULL_LEDGER:,} messages: {seconds:.1f} s")
        with Daemon(mx) as daemon:
            runs, pickups = [], []
            for message in samples.spam(5):
                runs.append(timed(trainer.learn, spam=[message])())
                loaded = "id=" + trainer.json("status")["model"]
                pickups.append(timed(wait_until, lambda line=loaded: line in daemon.log())())
        print(f"Slowest run that teaches one lesson and publishes: {max(runs):.1f} s")
        print(f"Slowest pickup of its model: {max(pickups):.1f} s")
        with psycopg.connect(url) as database:
            sizes = "SELECT pg_database_size(current_database()), length(content) FROM models"
            whole, model = database.execute(sizes).fetchone()
        print(f"Database: {whole / 1e6:.0f} MB. Model as it is fetched: {model / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
