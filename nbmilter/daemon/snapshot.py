"""The settings and the model in force, as two files in memory that every worker maps.

Workers thus share one copy of the model, and nothing that happens to the file on disk reaches it.
"""

import os
import pickle
import shutil
import socket
import tempfile
from typing import BinaryIO

from nbmilter.classifier.bayes import Counts
from nbmilter.classifier.model import Model
from nbmilter.config.settings import Settings
from nbmilter.filter.decision import Filter
from nbmilter.store import model_file


class Snapshot:
    """`model` is none until one has been read."""

    def __init__(self, settings: Settings) -> None:
        self.model: Model | None = None
        self._model_file = _memory_file()
        self.settings = settings

    def read_model(self) -> Model:
        """Take up the published model. If it cannot be read, the old one stays."""
        path, copy = model_file.path_in(self.settings.state), _memory_file()
        try:
            with path.open("rb") as published:
                shutil.copyfileobj(published, copy)
            model = model_file.read(copy, path)
        except OSError as error:
            if self.model or not isinstance(error, FileNotFoundError):
                raise model_file.UnreadableModelError(path, error) from None
            model = Model(Counts())
        self.model, self._model_file = model, copy
        return model

    def send(self, channel: socket.socket) -> None:
        with _memory_file() as facts:
            pickle.dump((self.settings, self.model is not None), facts)
            socket.send_fds(channel, [b"."], [facts.fileno(), self._model_file.fileno()])

    def release(self) -> None:
        """In a new worker, which would otherwise hold this model in memory for good."""
        self.model = None
        self._model_file.close()


def receive(channel: socket.socket) -> Filter | None:
    """The filter that the supervisor sent, or none if it has hung up."""
    _, descriptors, _, _ = socket.recv_fds(channel, 1, 2)
    if not descriptors:
        return None
    with open(descriptors[0], "rb") as facts, open(descriptors[1], "rb") as content:
        facts.seek(0)
        settings, has_model = pickle.load(facts)
        if os.fstat(content.fileno()).st_size:
            return Filter(settings, model_file.read(content, "in memory"))
        return Filter(settings, Model(Counts()) if has_model else None)


def _memory_file() -> BinaryIO:
    if not hasattr(os, "memfd_create"):  # as in conda's builds. A file with no name serves too.
        return tempfile.TemporaryFile(buffering=0, dir=os.getenv("RUNTIME_DIRECTORY"))
    return open(os.memfd_create("nbmilter"), "w+b", buffering=0)
