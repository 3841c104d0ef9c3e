"""The real daemon, for a `tests.command.Site`, on free loopback ports unless told otherwise.

with Daemon(site, engine="libmilter", thresholds={"reject": 15}) as daemon:
    daemon.ask(message).header("X-NBMilter")
"""

import signal
import sys
import urllib.request

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from nbmilter.config.values import Address
from nbmilter.mail import stamp
from nbmilter.milter.client import Client
from tests.servers.base import Child, free_port

ENGINES = ["builtin", "libmilter"] if sys.version_info < (3, 12) else ["builtin"]


class Daemon:
    def __init__(self, site, popen=None, **settings):
        self.site, self.popen = site, popen or {}
        defaults = {
            "listen": f"inet:127.0.0.1:{free_port()}",
            "metrics": {"listen": f"127.0.0.1:{free_port()}"},
            "workers": 2,
        }
        site.configure(**defaults | site.values | settings)
        if site.values.get("engine") == "libmilter":
            pytest.importorskip("milter", reason="needs pymilter: apt-get install libmilter-dev")
        self.listen = site.values["listen"]
        self.metrics_listen = site.values["metrics"]["listen"]

    def start(self):
        log = self.site.folder / "daemon.log"
        log.touch()
        before = log.read_text().count("ready")
        self.child = Child(self.site.command("serve"), log, **self.popen)
        self.child.wait_until(lambda: self.log().count("ready") > before)
        return self

    def stop(self):
        self.child.stop()

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    def log(self):
        return self.child.output()

    def whole_log(self):
        """Once it has every message so far, which a busy worker takes a moment to write."""
        count = self.metric("nbmilter_messages_total")
        self.child.wait_until(lambda: self.log().count(" message queue_id=") >= count)
        return self.log()

    def workers(self):
        return psutil.Process(self.child.process.pid).children()

    def reload(self, **settings):
        self.site.configure(**settings)
        before = self.log().count("reloaded")
        self.child.process.send_signal(signal.SIGHUP)
        self.child.wait_until(lambda: self.log().count("reloaded") > before)

    def client(self, **peer):
        return Client(Address(self.listen), **peer)

    def ask(self, message, **envelope):
        with self.client() as client:
            return client.ask(message, **{"sender": "sender@example.net"} | envelope)

    def stamp(self, message, **envelope):
        return stamp.read(self.ask(message, **envelope).header(stamp.HEADER))

    def metrics_text(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.metrics_listen}/metrics", timeout=10) as reply:
            return reply.read().decode()

    def metric(self, name, **labels):
        """The sum of the samples that have these labels, or None if there are none."""
        found = [
            sample.value
            for family in text_string_to_metric_families(self.metrics_text())
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(found) if found else None
