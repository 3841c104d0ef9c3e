"""The settings and the model in force, as two files in memory that every worker maps.

Workers thus share one copy of the model, and nothing that happens to the file on disk reaches it.
They get only each slot's evidence, which is half the size of its counts.
"""

import mmap
import os
import pickle
import shutil
import socket
import tempfile
from typing import BinaryIO

import numpy as np

from nbmilter.classifier.bayes import Counts
from nbmilter.classifier.model import Model
from nbmilter.config.settings import Settings
from nbmilter.filter.decision import Filter
from nbmilter.store import model_file


class Snapshot:
    """`model` is none until one has been read, and has no table of counts."""

    def __init__(self, settings: Settings) -> None:
        self.model: Model | None = None
        self._evidence = _memory_file()
        self.settings = settings

    def read_model(self) -> Model:
        """Take up the published model. If it cannot be read, the old one stays."""
        path, evidence = model_file.path_in(self.settings.state), _memory_file()
        try:
            with path.open("rb") as published, _memory_file() as copy:
                shutil.copyfileobj(published, copy)
                model = _without_counts(model_file.read(copy, path), evidence)
        except OSError as error:
            if self.model or not isinstance(error, FileNotFoundError):
                raise model_file.UnreadableModelError(path, error) from None
            model = _without_counts(Model(Counts()), evidence)
        self.model, self._evidence = model, evidence
        return model

    def send(self, channel: socket.socket) -> None:
        with _memory_file() as facts:
            pickle.dump((self.settings, self.model), facts)
            socket.send_fds(channel, [b"."], [facts.fileno(), self._evidence.fileno()])

    def release(self) -> None:
        """In a new worker, which would otherwise hold this model in memory for good."""
        self.model = None
        self._evidence.close()


def receive(channel: socket.socket) -> Filter | None:
    """The filter that the supervisor sent, or none if it has hung up."""
    _, descriptors, _, _ = socket.recv_fds(channel, 1, 2)
    if not descriptors:
        return None
    with open(descriptors[0], "rb") as facts, open(descriptors[1], "rb") as evidence:
        facts.seek(0)
        settings, model = pickle.load(facts)
        if model:
            mapped = mmap.mmap(evidence.fileno(), 0, access=mmap.ACCESS_READ)
            model.counts.ratios = np.frombuffer(mapped, np.float32)
        return Filter(settings, model)


def _without_counts(model: Model, evidence: BinaryIO) -> Model:
    for part in model.counts.all_evidence():
        evidence.write(part.data)
    return model._replace(
        counts=Counts(np.zeros((0, 2), np.float32), None, model.counts.field_weights)
    )


def _memory_file() -> BinaryIO:
    if not hasattr(os, "memfd_create"):  # as in conda's builds. A file with no name serves too.
        return tempfile.TemporaryFile(buffering=0, dir=os.getenv("RUNTIME_DIRECTORY"))
    return open(os.memfd_create("nbmilter"), "w+b", buffering=0)
