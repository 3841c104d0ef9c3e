"""A private Prometheus that scrapes one target five times a second, as the job `nbmilter`."""

import contextlib
import json
import urllib.parse
import urllib.request

import yaml

from tests.servers.base import CONFIG, Child, free_port, require, scratch_folder


class Prometheus:
    """Runs the shipped prometheus.yml and alert rules. `target` is HOST:PORT."""

    def __init__(self, target):
        self.program = require("prometheus", "prometheus")
        self.target = target

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(scratch_folder("prometheus"))
            self.address = f"127.0.0.1:{free_port()}"
            (folder / "prometheus.yml").write_text(yaml.safe_dump(self._settings()))
            command = [
                self.program,
                f"--web.listen-address={self.address}",
                "--config.file=prometheus.yml",
                "--storage.tsdb.path=data",
            ]
            child = stack.enter_context(Child(command, folder / "log", cwd=folder))
            child.wait_until(lambda: "Server is ready" in child.output())
            child.wait_until(lambda: self.query("up"), "the first scrape")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def _settings(self):
        shipped = CONFIG / "prometheus"
        settings = yaml.safe_load((shipped / "prometheus.yml").read_text())
        settings["global"] = {"scrape_interval": "200ms", "evaluation_interval": "1s"}
        settings["rule_files"] = [str(shipped / name) for name in settings["rule_files"]]
        settings["scrape_configs"][0]["static_configs"] = [{"targets": [self.target]}]
        return settings

    def query(self, expression):
        """The series that a PromQL expression gives now, each with `metric` and `value`."""
        url = f"http://{self.address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(url, timeout=10) as reply:
            return json.load(reply)["data"]["result"]
