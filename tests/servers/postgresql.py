"""A private PostgreSQL from Debian's package. Under root it runs as the user postgres.

with PostgreSQL() as server:
    url = server.new_database()
"""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
from pathlib import Path

from tests.servers.base import Child, free_port, is_listening, require, scratch_folder


def _programs():
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(installed, key=lambda path: float(path.parts[-3]), default="initdb")
    return Path(require(newest, "postgresql")).parent


class PostgreSQL:
    def __init__(self):
        self.programs = _programs()
        self._user = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
        self._numbers = itertools.count(1)

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.folder = stack.enter_context(scratch_folder("postgresql"))
            self.port = free_port()
            if self._user:
                shutil.chown(self.folder, **self._user)
            options = ["-U", "nbmilter", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
            self._run("initdb", *options, "data").check_returncode()
            self.start()
            stack.callback(self.stop)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def start(self):
        options = ["-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", "", "-c", "fsync=off"]
        command = [self.programs / "postgres", *options]
        self.child = Child(command, self.folder / "log", cwd=self.folder, **self._user)
        self.child.wait_until(lambda: self._run("pg_isready").returncode == 0)

    def stop(self, immediate=False):
        """An immediate stop is a crash: the next start has to recover."""
        self.child.stop(signal.SIGQUIT if immediate else signal.SIGINT)

    def new_database(self, *options):
        """Create an empty database and return its URL."""
        name = f"test{next(self._numbers)}"
        self._run("createdb", *options, name).check_returncode()
        return f"postgresql://nbmilter@127.0.0.1:{self.port}/{name}"

    @contextlib.contextmanager
    def pooled(self, url):
        """The URL of a PgBouncer in transaction mode, in front of that database."""
        port, config = free_port(), self.folder / "pgbouncer.ini"
        config.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=nbmilter\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        with Child(
            [require("pgbouncer", "pgbouncer"), config], self.folder / "pool.log", **self._user
        ) as child:
            child.wait_until(lambda: is_listening(port))
            yield url.replace(str(self.port), str(port))

    def _run(self, program, *arguments):
        return subprocess.run(
            [self.programs / program, *arguments],
            env={"PGHOST": "127.0.0.1", "PGPORT": str(self.port), "PGUSER": "nbmilter"},
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            **self._user,
        )
