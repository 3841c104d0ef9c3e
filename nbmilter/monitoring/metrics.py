"""Prometheus metrics. Each process counts in a row of shared memory, and the supervisor sums them.

The client library's own way with several processes costs a twentieth of a message's CPU.
"""

import mmap
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple
from wsgiref.simple_server import WSGIServer

import prometheus_client as prometheus
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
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
_COLUMNS = 128  # room for all the numbers


class Meter:
    """One number, of which each process adds to its own."""

    def __init__(self, meters: "Meters") -> None:
        self._meters, self._column = meters, meters.new_column()

    def inc(self, amount: float = 1) -> None:
        self._meters.row[self._column] += amount

    def set(self, value: float) -> None:
        self._meters.row[self._column] = value

    def total(self) -> float:
        return sum(row[self._column] for row in self._meters.rows)


class Histogram:
    def __init__(self, meters: "Meters", bounds: Sequence[float]) -> None:
        self._bounds = (*bounds, float("inf"))
        self._buckets, self._sum = [Meter(meters) for _ in self._bounds], Meter(meters)

    def observe(self, value: float) -> None:
        self._buckets[bisect_left(self._bounds, value)].inc()
        self._sum.inc(value)

    def family(self, name: str, meaning: str) -> Metric:
        counts = list(accumulate(bucket.total() for bucket in self._buckets))
        family = HistogramMetricFamily(name, meaning)
        for bound, count in zip(self._bounds, counts, strict=True):
            family.add_sample(
                f"{name}_bucket", {"le": str(float(bound)).replace("inf", "+Inf")}, count
            )
        family.add_sample(f"{name}_count", {}, counts[-1])
        family.add_sample(f"{name}_sum", {}, self._sum.total())
        return family


class Meters(Collector):
    """Made once, before the workers are forked. Every series exists from the start."""

    def __init__(self, workers: int) -> None:
        shared = memoryview(mmap.mmap(-1, (workers + 1) * _COLUMNS * 8)).cast("d")
        self.rows = [shared[n * _COLUMNS : (n + 1) * _COLUMNS] for n in range(workers + 1)]
        self.row = self.rows[-1]  # the supervisor's, until `become_worker`
        self.new_column = iter(range(_COLUMNS)).__next__
        outcomes = [(verdict, action) for verdict in _OUTCOMES for action in _OUTCOMES[verdict]]
        self.messages = {outcome: Meter(self) for outcome in outcomes}
        self.errors = {kind: Meter(self) for kind in ERROR_KINDS}
        self.decisions = {rule: Meter(self) for rule in (*Rule, "model")}
        self.scores, self.seconds = Histogram(self, _SCORES), Histogram(self, _SECONDS)
        self.connections = Meter(self)

    def become_worker(self, place: int) -> None:
        """It counts on from where the worker that it replaces had got to."""
        self.row = self.rows[place]
        self.connections.set(0)

    def collect(self) -> Iterator[Metric]:
        yield _counter("messages", "Messages seen.", ("verdict", "action"), self.messages)
        yield _counter("errors", "Failures.", ("kind",), self.errors)
        yield _counter(
            "decisions", "Verdicts, by the step that gave them.", ("rule",), self.decisions
        )
        yield self.scores.family("nbmilter_score", "Scores given.")
        yield self.seconds.family("nbmilter_scan_seconds", "Time to judge a message.")
        yield _gauge("connections", "Open connections.", self.connections.total())


def _counter(name: str, meaning: str, labels: Sequence[str], meters: Mapping[Any, Meter]) -> Metric:
    family = CounterMetricFamily(f"nbmilter_{name}", meaning, labels=labels)
    for key, meter in meters.items():
        family.add_metric(key if isinstance(key, tuple) else [key], meter.total())
    return family


class Standing(NamedTuple):
    """What the supervisor knows at the time of a scrape."""

    model: str
    published: float
    lessons: dict[Label, int]
    is_trained: bool
    synced: float | None  # when the model was last known to be the database's
    report: LastRun | None


def serve(address: Address, meters: Meters, standing: Callable[[], Standing]) -> WSGIServer:
    registry = prometheus.CollectorRegistry()
    registry.register(meters)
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
