"""Copies each new model from PostgreSQL to this host's disk, where the supervisor finds it.

It has a thread of its own and only reads the database, so no outage reaches the mail.
"""

import threading
import time
from collections.abc import Callable

from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.monitoring.logs import log
from nbmilter.monitoring.metrics import Meters
from nbmilter.store import database, model_file, shared_model, state

POLL_SECONDS = 3


class ModelSync(threading.Thread):
    def __init__(
        self,
        settings: Settings,
        id_on_disk: Callable[[], str | None],
        meters: Meters,
        synced: float,
    ) -> None:
        super().__init__(daemon=True)
        self.synced = synced  # when this host was last known to have the database's model
        self._settings = settings
        self._id_on_disk = id_on_disk
        self._meters = meters

    def run(self) -> None:
        last_problem = ""
        while True:
            try:
                self._catch_up()
                self.synced, last_problem = time.time(), ""
            except (Error, OSError) as problem:
                self._meters.errors["database"].inc()
                if str(problem) != last_problem:
                    log("error", "cannot fetch the model", reason=(last_problem := str(problem)))
            time.sleep(POLL_SECONDS)

    def _catch_up(self) -> None:
        with database.reading(self._settings) as connection:
            if shared_model.offered_id(connection) in (None, self._id_on_disk()):
                return
        folder = self._settings.state
        state.prepare(folder)
        # Under the lock, so that a trainer on this host is never overwritten with an older model.
        with state.locked(folder), database.reading(self._settings) as connection:
            model = shared_model.download(connection)
            with state.replacing(model_file.path_in(folder)) as file:
                model_file.write(file, model)
