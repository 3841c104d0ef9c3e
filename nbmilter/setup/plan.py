"""A plan is worked out whole and shown before any step of it is taken."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from nbmilter.errors import Error


class Step(NamedTuple):
    text: str
    take: Callable[[], object]


@dataclass
class Plan:
    """With a `root`, only files under it are written, and nothing is started."""

    root: Path | None
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what is left to the administrator

    def path(self, name: str | Path) -> Path:
        return self.root / Path(name).relative_to("/") if self.root else Path(name)

    def add(self, text: str, take: Callable[[], object]) -> None:
        self.steps.append(Step(text, take))

    def command(self, *words: str | Path) -> None:
        if not self.root:
            self.add(f"run {shlex.join(map(str, words))}", partial(run, *words))


def find(name: str) -> str | None:
    return shutil.which(name, path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin:/usr/bin")


def run(program: str | Path, *arguments: str | Path) -> str:
    """What it prints. Raises Error if it fails."""
    command = [find(str(program)) or program, *arguments]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        said = (done.stderr or done.stdout).strip().rpartition("\n")[2]
        raise Error(f"`{shlex.join(map(str, [program, *arguments]))}` failed: {said}")
    return done.stdout


def succeeds(program: str, *arguments: str | Path) -> bool:
    try:
        run(program, *arguments)
    except (Error, OSError):
        return False
    return True
