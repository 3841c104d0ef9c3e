"""Runs `nbmilter` as an administrator would, on a configuration and state of its own."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from nbmilter.config.load import load

NBMILTER = [sys.executable, "-m", "nbmilter"]


class Site:
    def __init__(self, folder, **settings):
        self.folder = Path(folder)
        self.state = self.folder / "state"
        self.config = self.folder / "nbmilter.yaml"
        self.values = {"state": str(self.state)}
        self.configure(**settings)

    def configure(self, **settings):
        self.values |= settings
        self.config.write_text(yaml.safe_dump(self.values))

    @property
    def settings(self):
        return load(self.config)

    def command(self, name, *arguments):
        return [*NBMILTER, name, "--config", str(self.config), *map(str, arguments)]

    def run(self, name, *arguments, stdin=b"", exits=(0,), **options):
        """The finished process, with its output as text."""
        command = self.command(name, *arguments)
        done = subprocess.run(command, input=stdin, capture_output=True, **options)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert done.returncode in exits, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def json(self, name, *arguments, **options):
        return json.loads(self.run(name, "--json", *arguments, **options).stdout)

    def save(self, messages):
        """A new folder with a file for each message."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        for number, message in enumerate(messages):
            (folder / f"{number:06}.eml").write_bytes(message)
        return folder

    def learn(self, ham=(), spam=()):
        return self.json("learn", "--ham", self.save(ham), "--spam", self.save(spam))

    def check(self, *arguments):
        """What `check --json` says of each message."""
        done = self.run("check", "--json", *arguments, exits=(0, 1))
        return [json.loads(line) for line in done.stdout.splitlines()]
