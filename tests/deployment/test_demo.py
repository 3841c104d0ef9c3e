import os
import re
import subprocess
import sys
from pathlib import Path

from tests.servers.base import REPOSITORY


def test_the_demo_tags_learns_a_correction_and_rejects():
    path = f"{Path(sys.executable).parent}:{os.defpath}"
    done = subprocess.run(
        ["sh", REPOSITORY / "demo/run"], env={"PATH": path}, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert re.findall(r"(?m)^(\S+)\.eml: (\w+)", done.stdout) == [
        ("ham", "ham"),
        ("spam", "spam"),
        *[("pitch", "ham")] * 3,
        ("next-pitch", "spam"),
        ("news", "spam"),
        ("news", "ham"),
        ("spam", "spam"),
    ]
    assert "X-Spam-Flag: YES" in done.stdout
    assert done.stdout.count("rejected: 550 5.7.1") == 1
    assert not Path(re.search(r"unix:(/\S+)/milter.sock", done.stdout)[1]).exists()
