"""How Postfix receives mail from outside, as `postconf` tells it."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from nbmilter.errors import Error

_RESTRICTIONS = [f"smtpd_{x}_restrictions" for x in ("client", "sender", "relay", "recipient")]
_PARAMETERS = (
    *_RESTRICTIONS,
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
_SUBMISSION = re.compile(r"(.*:)?(submissions?|smtps|ssmtp|587|465)/inet")
_LOCAL = re.compile(r"\[?(127\.[\d.]+|::1|localhost)]?:[^:]+/inet|.*/unix")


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

    @property
    def skips_milters(self) -> bool:
        return "no_milters" in self.parameters["receive_override_options"].lower()

    @property
    def is_open_to_outsiders(self) -> bool:
        """Not so one for submission, for re-injection, or that rejects whoever it does not know."""
        if _SUBMISSION.fullmatch(self.name) or _LOCAL.fullmatch(self.name):
            return False
        return not any("reject" in _TABLE.findall(self.parameters[x]) for x in _RESTRICTIONS)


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


def smtpd_services(postconf: str, folder: Path | None) -> list[Smtpd]:
    level = ask(postconf, folder, "-x", "compatibility_level")["compatibility_level"]
    fields, options = ask(postconf, folder, "-xF"), ask(postconf, folder, "-P")
    chrooted = ("y", "-") if level == "0" else ("y",)

    def parameters(service: str) -> dict[str, str]:
        """Options are laid over main.cf before it is expanded, since it may refer to them."""
        own = [
            f"-o{key.rpartition('/')[2]}={value}"
            for key, value in options.items()
            if key.rpartition("/")[0] == service
        ]
        return ask(postconf, folder, "-x", *own, *_PARAMETERS)

    return [
        Smtpd(name, fields[f"{name}/chroot"] in chrooted, parameters(name))
        for key, value in fields.items()
        if (name := key.removesuffix("/command")) != key and value.split()[0] == "smtpd"
    ]


def receiving(services: list[Smtpd]) -> list[Smtpd]:
    """Those for port 25, or all of them where there is none."""
    return [service for service in services if _PORT_25.fullmatch(service.name)] or services


def receiving_services(postconf: str, folder: Path | None) -> list[Smtpd]:
    return receiving(smtpd_services(postconf, folder))
