"""What every private server needs: a port, a folder, a process and a way to wait for it."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
CONFIG = REPOSITORY / "config"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, what="the condition", timeout=30.0):
    """Return the first true result of condition()."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.02)
    return result


def require(program, package):
    """Return the program's path, or skip the test and name the Debian package that has it."""
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/sbin"])
    found = shutil.which(str(program), path=path)
    if found is None:
        pytest.skip(f"needs {program}: apt-get install {package}")
    return found


def require_root(what):
    if os.geteuid() != 0:
        pytest.skip(f"{what} needs root: run the tests as root")


@contextlib.contextmanager
def scratch_folder(name):
    """A short path that a server's own user can enter, which pytest's tmp_path is not."""
    with tempfile.TemporaryDirectory(
        prefix=f"nbmilter-{name}-", dir="/tmp", ignore_cleanup_errors=True
    ) as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


class Child:
    """A server process in a process group of its own, with its output in the file `log`.

    It starts at once. As a context manager it is stopped on the way out.
    """

    def __init__(self, command, log, **popen):
        self.log = Path(log)
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **popen,
            )

    def wait_until(self, condition, what="the server to start", timeout=30.0):
        """Like wait_until, but fail at once, with the log, if the process has ended."""

        def alive_and_true():
            if self.process.poll() is not None:
                raise RuntimeError(f"{self.process.args[0]} ended:\n{self.output()}")
            return condition()

        return wait_until(alive_and_true, what, timeout)

    def output(self):
        return self.log.read_text(errors="replace")

    def stop(self, signal_number=signal.SIGTERM):
        """Signal the process, wait for it, and kill whatever is left of its group."""
        if self.process.returncode is not None:
            return
        self.process.send_signal(signal_number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout=20)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
