"""Debian's OpenDKIM and OpenDMARC, with a resolver of their own that knows only `records`.

Each runs in a private mount namespace, where /etc/resolv.conf names that resolver.
"""

import contextlib
import random
import subprocess

import dkim

from tests.servers.base import Child, free_port, is_listening, require, require_root, scratch_folder

AUTHSERV_ID = "mx.example.org"

_IN_NAMESPACE = 'mount --bind "$0" /etc/resolv.conf && exec "$@"'


class Authentication:
    """A context manager. `signed` domains get a DKIM key, and `policies` are DMARC's, by domain."""

    def __init__(self, signed, policies):
        self._programs = {name: require(name, name) for name in ("opendkim", "opendmarc")}
        self._dnsmasq = require("dnsmasq", "dnsmasq-base")
        require_root("a private resolver")
        self._signed, self._policies = signed, policies

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.folder = stack.enter_context(scratch_folder("authentication"))
            resolver = f"127.53.{random.randrange(256)}.{random.randrange(1, 255)}"
            (self.folder / "resolv.conf").write_text(f"nameserver {resolver}\n")
            self._start_resolver(stack, resolver)
            own = {
                "opendkim": f"Mode v\nAlwaysAddARHeader yes\nNameservers {resolver}\n",
                "opendmarc": "",
            }
            self.milters = [self._start_filter(stack, name, own[name]) for name in own]
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def sign(self, message, domain):
        return dkim.sign(message, b"test", domain.encode(), self._key, linesep=b"\n") + message

    def _start_resolver(self, stack, resolver):
        openssl = require("openssl", "openssl")
        self._key = subprocess.check_output([openssl, "genrsa", "-traditional", "1024"])
        public = subprocess.check_output([openssl, "pkey", "-pubout"], input=self._key)
        key = "v=DKIM1; p=" + "".join(public.decode().splitlines()[1:-1])
        records = {f"test._domainkey.{domain}": key for domain in self._signed}
        records |= {f"_dmarc.{name}": f"v=DMARC1; p={p}" for name, p in self._policies.items()}
        command = [
            *(self._dnsmasq, "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts"),
            *("--local=/#/", "--bind-interfaces", f"--listen-address={resolver}"),
            *(f"--txt-record={name},{text}" for name, text in records.items()),
        ]
        child = stack.enter_context(Child(command, self.folder / "dnsmasq.log"))
        child.wait_until(lambda: "started" in child.output())

    def _start_filter(self, stack, name, settings):
        port, config = free_port(), self.folder / f"{name}.conf"
        config.write_text(f"Socket inet:{port}@127.0.0.1\nAuthservID {AUTHSERV_ID}\n{settings}")
        command = [
            *("unshare", "--mount", "sh", "-c", _IN_NAMESPACE, self.folder / "resolv.conf"),
            *(self._programs[name], "-f", "-x" if name == "opendkim" else "-c", config),
        ]
        child = stack.enter_context(Child(command, self.folder / f"{name}.log"))
        stack.callback(child.stop, 9)  # libmilter takes five seconds to notice a gentler signal
        child.wait_until(lambda: is_listening(port))
        return f"inet:127.0.0.1:{port}"
