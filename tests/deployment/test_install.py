"""Installed outside the checkout, from a wheel and from a git URL, it learns, serves and tags."""

import shutil
import subprocess
import sys

import pytest

from tests import command, samples
from tests.servers.base import REPOSITORY, require
from tests.servers.daemon import Daemon


def run(*words):
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def wheel(source):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", source.parent, source)
    return next(source.parent.glob("nbmilter-*.whl"))


def git_url(source):
    git = [
        require("git", "git"),
        "-C",
        source,
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.org",
    ]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "-m", "Snapshot")
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_learns_serves_and_tags(package, site, tmp_path, monkeypatch):
    source, venv = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(REPOSITORY / "nbmilter", source / "nbmilter")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(REPOSITORY / name, source)
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    # Taking only wheels shows that no compiler is needed.
    run(*pip, "install", "--no-compile", "--only-binary=:all:", package(source))
    shutil.rmtree(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "NBMILTER", [str(venv / "bin/nbmilter")])

    run(*command.NBMILTER, "setup", "--root", tmp_path / "root")
    unit = (tmp_path / "root/etc/systemd/system/nbmilter.service").read_text()
    assert f"ExecStart={venv}/bin/nbmilter serve" in unit
    assert site.learn(ham=samples.ham(120), spam=samples.spam(120))["learned"] == 240
    with Daemon(site) as daemon:
        assert daemon.ask(samples.spam(1, first=900)[0]).header("X-Spam-Flag") == "YES"
        assert daemon.stamp(samples.ham(1, first=900)[0]).verdict == "ham"
    shutil.rmtree(venv)
