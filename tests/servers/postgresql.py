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

from tests.servers.base import Child, free_port, require, scratch_folder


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

    def new_database(self):
        """Create an empty database and return its URL."""
        name = f"test{next(self._numbers)}"
        self._run("createdb", name).check_returncode()
        return f"postgresql://nbmilter@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        return subprocess.run(
            [self.programs / program, *arguments],
            env={"PGHOST": "127.0.0.1", "PGPORT": str(self.port), "PGUSER": "nbmilter"},
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            **self._user,
        )
