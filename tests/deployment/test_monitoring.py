"""The shipped alerts and dashboard, against promtool and a Prometheus that scrapes the daemon."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests import samples
from tests.command import Site
from tests.servers.base import CONFIG, require, wait_until
from tests.servers.daemon import Daemon
from tests.servers.prometheus import Prometheus

ALERT_TESTS = Path(__file__).with_name("alerts.yml")
RULES = yaml.safe_load((CONFIG / "prometheus/nbmilter-alerts.yml").read_text())["groups"][0][
    "rules"
]
DASHBOARD = json.loads((CONFIG / "grafana/nbmilter.json").read_text())


def promtool(*arguments, stdin=None):
    command = [require("promtool", "prometheus"), *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, sample_state):
    site = Site(tmp_path_factory.mktemp("site"), retrain={"spool": "spool"})
    shutil.copytree(sample_state, site.state)
    (site.folder / "alice/cur").mkdir(parents=True)
    site.run("retrain", "--maildir", site.folder / "alice")
    with Daemon(site) as running:
        yield running


def test_each_alert_fires_when_it_should_and_only_then():
    promtool("check", "config", CONFIG / "prometheus/prometheus.yml")
    promtool("test", "rules", ALERT_TESTS)
    tested = set(re.findall(r'alertname="(\w+)"', ALERT_TESTS.read_text()))
    assert tested == {rule["alert"] for rule in RULES}


def test_the_metrics_pass_promtool(daemon):
    promtool("check", "metrics", stdin=daemon.metrics_text())


def test_the_alerts_use_metrics_that_exist(daemon):
    used = {name for rule in RULES for name in re.findall(r"nbmilter_\w+", rule["expr"])}
    absent = {name for name in used if daemon.metric(name) is None}
    assert absent == {"nbmilter_model_stale_seconds"}  # which takes a shared database


def test_every_query_of_the_dashboard_has_data(daemon):
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    with Prometheus(daemon.metrics_listen) as prometheus:
        for message in samples.ham(5, first=900) + samples.spam(5, first=900):
            daemon.ask(message)
        wait_until(lambda: prometheus.query("nbmilter_scan_seconds_count == 10"))
        for query in queries:
            filled = query.replace("$instance", ".*").replace("$__rate_interval", "1m")
            values = [series["value"][1] for series in prometheus.query(filled)]
            assert values and "NaN" not in values, query
        wait_until(lambda: not prometheus.query("ALERTS"), "a healthy daemon to raise no alert")


def test_the_docs_list_every_metric_and_alert(daemon):
    page = (CONFIG.parent / "docs/monitoring.md").read_text()
    metrics = re.findall(r"(?m)^# TYPE nbmilter_(\w+)", daemon.metrics_text())
    names = [*metrics, *(rule["alert"] for rule in RULES)]
    assert metrics and [name for name in names if f"| `{name}` |" not in page] == []
