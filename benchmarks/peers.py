"""Rspamd and Bogofilter, each private and on its fastest fair setting."""

import http.client
import subprocess
from contextlib import ExitStack

from tests.servers.base import Child, free_port, is_listening, require

# Bayes alone. With no modules, maps or rules, it asks nothing of any other host.
RSPAMD_CONFIG = """
options {{
  pidfile = "{folder}/pid"; stats_file = "{folder}/stats";
  tempdir = "{folder}"; hs_cache_dir = "{folder}";
  filters = ""; words_decay = 600;
  url_tld = "/usr/share/rspamd/effective_tld_names.dat";
  classify_headers = ["User-Agent", "X-Mailer", "Content-Type", "X-MimeOLE"];
  dns {{ nameserver = ["127.0.0.1:{unused}"]; }}
}}
logging {{ type = "file"; level = "error"; filename = "{folder}/log"; }}
redis {{ servers = "127.0.0.1:{redis}"; }}
actions {{ add_header = 6; reject = 15; }}
group "statistics" {{ symbols {{ BAYES_HAM {{ weight = -3; }} BAYES_SPAM {{ weight = 6.1; }} }} }}
classifier "bayes" {{
  backend = "redis"; new_schema = true; min_learns = 200; min_tokens = 11;
  tokenizer {{ name = "osb"; }}
  cache {{ }}
  statfile {{ symbol = "BAYES_SPAM"; spam = true; }}
  statfile {{ symbol = "BAYES_HAM"; spam = false; }}
}}
worker "controller" {{ count = 1; bind_socket = "127.0.0.1:{http}"; secure_ip = "127.0.0.1"; }}
worker "rspamd_proxy" {{
  count = {workers}; milter = yes;
  bind_socket = "127.0.0.1:{milter}"; bind_socket = "{folder}/milter.sock mode=0666";
  upstream "local" {{ self_scan = yes; default = yes; }}
}}
"""


class Rspamd(ExitStack):
    def __init__(self, folder, workers):
        super().__init__()
        ports = {name: free_port() for name in ("redis", "http", "milter", "unused")}
        config = folder / "rspamd.conf"
        config.write_text(RSPAMD_CONFIG.format(folder=folder, workers=workers, **ports))
        redis = [require("redis-server", "redis-server"), "--bind", "127.0.0.1", "--save", ""]
        rspamd = [require("rspamd", "rspamd"), "--no-fork", "--insecure", "--config", config]
        self.pids = []
        for command, port in (([*redis, "--port", ports["redis"]], "redis"), (rspamd, "http")):
            child = self.enter_context(Child(command, folder / "output", cwd=folder))
            child.wait_until(lambda port=port: is_listening(ports[port]))
            self.pids.append(child.process.pid)
        self._http = ports["http"]
        self.tcp, self.unix = f"inet:127.0.0.1:{ports['milter']}", f"unix:{folder}/milter.sock"

    def learn(self, corpus):
        for label, message in corpus:
            controller = http.client.HTTPConnection("127.0.0.1", self._http)
            controller.request("POST", f"/learn{label}", message)
            controller.getresponse().read()
            controller.close()


class Bogofilter:
    def __init__(self, folder):
        folder.mkdir()
        self._command = [require("bogofilter", "bogofilter-bdb"), "-C", "-d", folder]

    def learn(self, label, paths):
        self._run(["-s" if label == "spam" else "-n"], paths).check_returncode()

    def score(self, paths):
        """The spamicity of each file. Its default threshold is 0.99."""
        return [float(line.split()[-1]) for line in self._run(["-TT"], paths).stdout.splitlines()]

    def _run(self, options, paths):
        names = "".join(f"{path}\n" for path in paths)
        command = [*self._command, *options, "-b"]
        return subprocess.run(command, input=names, text=True, capture_output=True)
