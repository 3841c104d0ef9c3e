"""Work with the ledger or the disk that the supervisor repeats, each kind on a thread of its own.

So no outage or lock reaches the mail, and no failure ends a chore. The database's libraries load
only when a chore first needs them.
"""

import threading
import time
from collections import deque
from collections.abc import Callable

from nbmilter.config.settings import Settings
from nbmilter.filter.correspondents import Letter
from nbmilter.monitoring.logs import describe, log
from nbmilter.monitoring.metrics import Meter
from nbmilter.store import model_file, state
from nbmilter.store.sender_files import SenderFiles

POLL_SECONDS = 3
LETTERS_SECONDS = 0.5
MOST_LETTERS = 10_000  # waiting for the ledger. Past that, the oldest are left for Sent to bring.


class Chore(threading.Thread):
    """Each failure is counted, and logged as the `complaint` unless it was the last one too."""

    def __init__(
        self, work: Callable[[], None], seconds: float, complaint: str, failures: Meter
    ) -> None:
        super().__init__(daemon=True)
        self.succeeded = time.time()
        self._work, self._seconds = work, seconds
        self._complaint, self._failures = complaint, failures

    def run(self) -> None:
        last_problem = ""
        while True:
            try:
                self._work()
                self.succeeded, last_problem = time.time(), ""
            except Exception as failure:  # noqa: BLE001 - the boundary around one turn
                self._failures.inc()
                if (problem := describe(failure)) != last_problem:
                    log("error", self._complaint, reason=(last_problem := problem))
            time.sleep(POLL_SECONDS if last_problem else self._seconds)


def fetch_model(settings: Settings, id_on_disk: Callable[[], str | None]) -> None:
    """From PostgreSQL to this host's disk, where the supervisor finds it."""
    from nbmilter.store import database, shared_model
    from nbmilter.store.ledger import Ledger

    with database.reading(settings) as connection:
        if shared_model.offered_id(connection) in (None, id_on_disk()):
            return
    state.prepare(settings.state)
    # Under the lock, so that a trainer on this host is never overwritten with an older model.
    with state.locked(settings.state), database.reading(settings) as connection:
        model = shared_model.download(connection)
        if id_on_disk():  # or else there is none worth keeping
            local = model_file.load(settings.state)
            shared_model.require_no_loss(Ledger(connection), local, model, settings)
        with state.replacing(model_file.path_in(settings.state)) as file:
            model_file.write(file, model)


def fetch_senders(settings: Settings) -> None:
    from nbmilter.store import database, senders

    with database.reading(settings) as connection:
        if senders.SenderLedger(connection).version() == SenderFiles(settings.state).version():
            return
    state.prepare(settings.state)
    with state.locked(settings.state):
        senders.publish(settings)


def record_letters(settings: Settings, waiting: deque[Letter]) -> None:
    """They stay in `waiting` until the ledger has them. One that is recorded twice counts once."""
    if letters := list(waiting):
        from nbmilter.learning import senders_update

        senders_update.record_letters(settings, letters)
        recorded = set(map(id, letters))
        while waiting and id(waiting[0]) in recorded:
            waiting.popleft()
