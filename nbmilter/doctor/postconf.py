"""How Postfix receives mail from outside, as `postconf` tells it."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from nbmilter.errors import Error

_PARAMETERS = (
    "smtpd_milters",
    "milter_default_action",
    "content_filter",
    "smtpd_proxy_filter",
    "queue_directory",
    "mail_owner",
    "receive_override_options",
    "smtpd_milter_maps",
    "recipient_delimiter",
)
_TABLE = re.compile(r"(?:[^\s,{]|{(?:[^{}]|{[^{}]*})*})+")
_PORT_25 = re.compile(r"(.*:)?(smtp|25)/inet|.*/pass")  # postscreen hands over to a pass service


class Milter(NamedTuple):
    address: str
    default_action: str


class Smtpd(NamedTuple):
    """One service of master.cf, with its `-o` options laid over main.cf."""

    name: str
    is_chrooted: bool
    parameters: dict[str, str]

    @property
    def milters(self) -> list[Milter]:
        """An entry is an address, or `{ address, name=value, ... }`."""
        milters = []
        for braced, bare in re.findall(r"{([^}]*)}|([^\s,{]+)", self.parameters["smtpd_milters"]):
            address = re.split(r"[\s,]", (braced or bare).strip())[0]
            own = re.search(r"default_action\s*=\s*(\w+)", braced)
            action = own[1] if own else self.parameters["milter_default_action"]
            milters.append(Milter(address, action.lower()))
        return milters


def program() -> str | None:
    return shutil.which("postconf", path=f"{os.environ.get('PATH', '')}:/usr/sbin")


def ask(postconf: str, folder: Path | None, *arguments: str) -> dict[str, str]:
    command = [postconf, *(("-c", str(folder)) if folder else ()), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Error(done.stderr.strip().rpartition("\n")[2])
    pairs = (line.partition(" =") for line in done.stdout.splitlines())
    return {name: value.strip() for name, _, value in pairs}


def look_up(postconf: str, folder: Path | None, tables: str, key: str) -> str:
    """What the first of these tables that knows the key gives for it."""
    postmap = [str(Path(postconf).with_name("postmap")), *(("-c", str(folder)) if folder else ())]
    command = [*postmap, "-q", key, *_TABLE.findall(tables)]
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout.strip()


def receiving_services(postconf: str, folder: Path | None) -> list[Smtpd]:
    """The smtpd services for port 25, or all of them where there is none."""
    main, fields, options = (
        ask(postconf, folder, "-x", *question)
        for question in ((*_PARAMETERS, "compatibility_level"), ("-F",), ("-P",))
    )
    chrooted = ("y", "-") if main["compatibility_level"] == "0" else ("y",)
    services = [
        Smtpd(
            name,
            fields[f"{name}/chroot"] in chrooted,
            {each: options.get(f"{name}/{each}", main[each]) for each in _PARAMETERS},
        )
        for key, value in fields.items()
        if (name := key.removesuffix("/command")) != key and value.split()[0] == "smtpd"
    ]
    return [service for service in services if _PORT_25.fullmatch(service.name)] or services
