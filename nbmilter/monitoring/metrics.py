"""Prometheus metrics. Workers count into files, and the supervisor serves the sums."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple
from wsgiref.simple_server import WSGIServer

import prometheus_client as prometheus
from prometheus_client import multiprocess, values
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from nbmilter import __version__
from nbmilter.config.values import Address
from nbmilter.labels import Label, Rule
from nbmilter.store.last_run import LastRun

ERROR_KINDS = (
    "scan",
    "protocol",
    "refused",
    "model",
    "config",
    "worker",
    "database",
    "senders",
    "history",
)
_OUTCOMES = {
    "ham": ("accept",),
    "spam": ("accept", "tag", "reject", "quarantine", "would_reject"),
    "untrained": ("accept",),
    "error": ("accept",),
    "skipped": ("accept",),
}
_SCORES = (-20, -10, -5, 0, 2.5, 5, 7.5, 10, 15, 20, 30)
_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5)


class Meters:
    """Made once, before the workers are forked. Every series exists from the start."""

    def __init__(self, folder: str) -> None:
        self._folder = os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        values.ValueClass = values.MultiProcessValue()  # type: ignore[no-untyped-call]
        messages = prometheus.Counter(
            "nbmilter_messages", "Messages seen.", ("verdict", "action"), registry=None
        )
        errors = prometheus.Counter("nbmilter_errors", "Failures.", ("kind",), registry=None)
        self.messages = {
            (verdict, action): messages.labels(verdict, action)
            for verdict, actions in _OUTCOMES.items()
            for action in actions
        }
        self.errors = {kind: errors.labels(kind) for kind in ERROR_KINDS}
        decisions = prometheus.Counter(
            "nbmilter_decisions", "Verdicts, by the step that gave them.", ("rule",), registry=None
        )
        self.decisions = {rule: decisions.labels(rule) for rule in (*Rule, "model")}
        self.scores = prometheus.Histogram(
            "nbmilter_score", "Scores given.", buckets=_SCORES, registry=None
        )
        self.seconds = prometheus.Histogram(
            "nbmilter_scan_seconds", "Time to judge a message.", buckets=_SECONDS, registry=None
        )
        self.connections = prometheus.Gauge(
            "nbmilter_connections", "Open connections.", multiprocess_mode="livesum", registry=None
        )

    def expect_worker(self) -> None:
        os.makedirs(self._folder, 0o700, exist_ok=True)  # a cleaner of /tmp may have taken it

    def forget_worker(self, pid: int) -> None:
        multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]


class Standing(NamedTuple):
    """What the supervisor knows at the time of a scrape."""

    model: str
    published: float
    lessons: dict[Label, int]
    is_trained: bool
    synced: float | None  # when the model was last known to be the database's
    report: LastRun | None


def serve(address: Address, standing: Callable[[], Standing]) -> WSGIServer:
    registry = prometheus.CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(_StandingCollector(standing))
    server: WSGIServer = prometheus.start_http_server(address.port, address.host, registry)[0]
    return server


class _StandingCollector(Collector):
    def __init__(self, standing: Callable[[], Standing]) -> None:
        self._standing = standing

    def collect(self) -> Iterator[Metric]:
        now, standing = time.time(), self._standing()
        yield _by("build_info", "The release.", "version", {__version__: 1})
        yield _by("model_info", "The model in use.", "id", {standing.model: 1})
        yield _by("lessons", "Lessons in the model.", "label", standing.lessons)
        yield _gauge("trained", "1 if there are enough lessons to tag.", standing.is_trained)
        if standing.published:
            yield _gauge("model_age_seconds", "Since it was published.", now - standing.published)
        if standing.synced is not None:
            since = now - standing.synced
            yield _gauge("model_stale_seconds", "Since it was known to be the database's.", since)
        if standing.report:
            yield from _ledger_gauges(standing.report)


def _ledger_gauges(report: LastRun) -> Iterator[Metric]:
    yield _gauge("last_run_timestamp_seconds", "When a trainer last ran.", report.last_run)
    corrections = {"rescued": report.rescued, "reported": report.reported}
    yield _by("corrections", "Messages that users corrected in 30 days.", "kind", corrections)
    yield _gauge("held_votes", "Votes that the harm check holds.", report.held)
    yield _gauge("retrain_problems", "Sources that retrain could not read.", report.unreadable)
    if report.last_retrain:
        yield _gauge("last_retrain_timestamp_seconds", "When retrain ran.", report.last_retrain)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"nbmilter_{name}", meaning, value)


def _by(name: str, meaning: str, label: str, readings: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"nbmilter_{name}", meaning, labels=[label])
    for key, reading in readings.items():
        family.add_metric([key], reading)
    return family
