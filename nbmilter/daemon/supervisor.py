"""The daemon's first process. It serves no mail, and keeps the workers supplied and running.

A configuration or a model that cannot be read leaves the one before it in force.
"""

import gc
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from nbmilter import __version__
from nbmilter.config.load import load
from nbmilter.config.settings import Settings
from nbmilter.daemon import chores, systemd, worker
from nbmilter.daemon.chores import Chore
from nbmilter.daemon.listener import listening
from nbmilter.daemon.snapshot import Snapshot
from nbmilter.daemon.workers import Workers
from nbmilter.errors import Error
from nbmilter.filter.scanner import Scanner
from nbmilter.labels import Label
from nbmilter.monitoring import history_writer, logs, metrics
from nbmilter.monitoring.logs import log
from nbmilter.store import last_run, model_file

if TYPE_CHECKING:
    from wsgiref.simple_server import WSGIServer

NEED_A_RESTART = ("state", "database", "listen", "socket", "engine", "workers", "metrics")
_UPGRADE_SECONDS = 5  # Sendmail gives up on a milter after 10
_STOP_SECONDS = 5  # for which new mail may wait on the old daemon, in a restart
_PRUNING_SECONDS = 60


def serve(config: Path | None) -> None:
    signals: set[int] = set()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.add(received))
    settings = load(config)
    logs.use(settings.log.format)
    worker.engine_named(settings.engine)
    with suppress(OSError, ValueError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with listening(settings) as listeners:
        Supervisor(config, settings, listeners).run(signals)


def _upgrade_state(config: Path | None, settings: Settings) -> None:
    """On the first start after an upgrade, have a child process migrate SQLite and refit.

    Mail waits for that only briefly. Until it has succeeded, the old model serves.
    """
    if settings.database or not model_file.is_of_an_older_format(settings.state):
        return
    options = ["--config", str(config)] if config else []
    command = [sys.executable, "-m", "nbmilter", "migrate", *options]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}  # as the launcher set it

    def migrate() -> None:
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        if done.returncode:
            log("error", "state not upgraded", reason=done.stderr.strip())

    waiter = threading.Thread(target=migrate, daemon=True)
    waiter.start()
    waiter.join(_UPGRADE_SECONDS)


class Supervisor:
    def __init__(
        self,
        config: Path | None,
        settings: Settings,
        listeners: list[socket.socket],
    ) -> None:
        self._config = config
        self._listeners = listeners
        self._size = max(settings.workers, len(listeners))
        self._meters = metrics.Meters(self._size)
        self._snapshot = Snapshot(settings)
        self._workers = Workers(self._work, self._snapshot, self._meters)
        self._file_seen: object = "nothing yet"
        self._id_on_disk: str | None = None
        self._exporter: WSGIServer | None = None
        self._model_sync: Chore | None = None

    def run(self, signals: set[int]) -> None:
        settings = self._snapshot.settings
        _upgrade_state(self._config, settings)
        self._watch_model()
        gc.freeze()  # so that collections in the workers leave shared pages alone
        self._workers.fill(self._size)
        self._start_threads(settings)
        is_ready = False
        while signals.isdisjoint((signal.SIGTERM, signal.SIGINT)):
            self._workers.tick()
            if signal.SIGHUP in signals:
                signals.remove(signal.SIGHUP)
                self._reload()
            self._watch_model()
            if not is_ready and (is_ready := self._workers.is_ready):
                log("info", "ready", version=__version__, listen=str(settings.listen))
                systemd.notify("READY=1")
            self._workers.fill(self._size)
            systemd.notify("WATCHDOG=1")
        self._stop()

    def _work(self, channel: socket.socket, place: int) -> None:
        if self._exporter:
            self._exporter.socket.close()
        first = place % len(self._listeners)  # libmilter serves only its first
        worker.run(self._listeners[first:] + self._listeners[:first], channel, self._meters)

    def _start_threads(self, settings: Settings) -> None:
        errors, poll = self._meters.errors, chores.POLL_SECONDS
        seconds = chores.LETTERS_SECONDS
        Chore(self._record_letters, seconds, "cannot record senders", errors["senders"]).start()
        Chore(
            self._prune_history, _PRUNING_SECONDS, "history not pruned", errors["history"]
        ).start()
        if settings.database:
            Chore(self._fetch_senders, poll, "cannot fetch senders", errors["senders"]).start()
            fetch = partial(chores.fetch_model, settings, lambda: self._id_on_disk)
            self._model_sync = Chore(fetch, poll, "cannot fetch the model", errors["database"])
            if (model := self._snapshot.model) and model.published:
                self._model_sync.succeeded = model.published
            self._model_sync.start()
        if address := settings.metrics.listen:
            try:
                self._exporter = metrics.serve(address, self._meters, self._standing)
            except OSError as error:  # mail matters more
                log("error", "no metrics", listen=str(address), reason=str(error))

    def _record_letters(self) -> None:
        chores.record_letters(self._snapshot.settings, self._workers.letters)

    def _prune_history(self) -> None:
        history_writer.prune(self._snapshot.settings)

    def _fetch_senders(self) -> None:
        if self._snapshot.settings.user_senders:
            chores.fetch_senders(self._snapshot.settings)

    def _watch_model(self) -> None:
        seen = None
        with suppress(OSError):
            status = model_file.path_in(self._snapshot.settings.state).stat()
            seen = status.st_ino, status.st_size, status.st_ctime_ns
        if seen == self._file_seen:
            return
        self._file_seen = seen
        try:
            model = self._snapshot.read_model()
        except Error as error:
            self._id_on_disk = None
            self._meters.errors["model"].inc()
            log("error", "model not loaded", reason=str(error))
            return
        self._id_on_disk = model.id
        self._workers.tell()
        ham, spam = (model.lessons[label] for label in Label)
        log("info", "model loaded", id=model.id, ham=ham, spam=spam)

    def _reload(self) -> None:
        old = self._snapshot.settings
        try:
            new = load(self._config)
        except (Error, OSError) as error:
            self._meters.errors["config"].inc()
            log("error", "configuration not reloaded", reason=str(error))
            return
        kept = {k: getattr(old, k) for k in NEED_A_RESTART if getattr(old, k) != getattr(new, k)}
        self._snapshot.settings = replace(new, **kept)
        self._workers.tell()
        logs.use(new.log.format)
        log("info", "configuration reloaded")
        if kept:
            log("warning", "restart needed", settings=",".join(kept))
        if self._id_on_disk is None:  # whatever kept us from reading it may have been put right
            self._file_seen = "nothing yet"

    def _stop(self) -> None:
        systemd.notify("STOPPING=1")
        log("info", "stopping")
        for listener in self._listeners:
            listener.close()
        self._workers.dismiss()
        # Workers outlive us, unless we are a container's first process and would take them along.
        deadline = time.monotonic() + (worker.LINGER_SECONDS if os.getpid() == 1 else _STOP_SECONDS)
        while (len(self._workers) or self._workers.letters) and time.monotonic() < deadline:
            self._workers.tick()
            systemd.notify("WATCHDOG=1")
        if len(self._workers):
            log("info", "workers stay until their SMTP sessions end", workers=len(self._workers))

    def _standing(self) -> metrics.Standing:
        settings, model = self._snapshot.settings, self._snapshot.model
        return metrics.Standing(
            model.id if model else "unreadable",
            model.published if model else 0,
            model.lessons if model else {},
            bool(model and Scanner(settings, model).is_trained),
            self._model_sync.succeeded if self._model_sync else None,
            last_run.read(settings.state),
        )
