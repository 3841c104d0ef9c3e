"""Whether Postfix asks our socket, can reach it, and delivers mail while we are down."""

import os
import pwd
import re
import shlex
import socket
import subprocess
from pathlib import Path

from nbmilter.config.settings import Settings
from nbmilter.config.values import Address
from nbmilter.doctor import other_filters, postconf
from nbmilter.doctor.finding import Check, Finding, Findings
from nbmilter.doctor.postconf import Milter, Smtpd
from nbmilter.errors import Error
from nbmilter.milter.client import OUTSIDE

POSTFIX, REACH, OUTAGE = Check("postfix"), Check("socket"), Check("outage")

_AUTHENTICATORS = re.compile(r"opend(kim|marc)|:889[13]\b")  # by name, or by their usual ports
_EVERY_INTERFACE = ("0.0.0.0", "::")


def examine(settings: Settings, folder: Path | None) -> Findings:
    if not (program := postconf.program()):
        yield POSTFIX.skipped("Postfix is not installed on this host")
        return
    try:
        every = postconf.smtpd_services(program, folder)
    except Error as error:
        yield POSTFIX.failed(str(error), "Correct it, or name the folder with --postfix-config.")
        return
    if not (services := postconf.receiving(every)):
        yield POSTFIX.failed("Postfix receives no mail", "Enable an smtpd service in master.cf.")
    for smtpd in services:
        yield from _examine_service(smtpd, settings)
        tables = smtpd.parameters["smtpd_milter_maps"]
        for_outsiders = postconf.look_up(program, folder, tables, OUTSIDE) if tables else ""
        yield from _bypasses(smtpd, for_outsiders, settings.listen)
    for smtpd in every:
        if smtpd not in services and smtpd.is_open_to_outsiders:
            yield from _other_port(smtpd, settings.listen)


def _other_port(smtpd: Smtpd, listen: Address) -> Findings:
    """Only a warning, since a firewall may keep outsiders from it."""
    if smtpd.skips_milters or not any(names_us(milter, listen, smtpd) for milter in smtpd.milters):
        yield POSTFIX.warning(
            f"{smtpd.name} may take mail from outside, and does not ask nbmilter",
            f"If it does, have its smtpd_milters name {spelling(listen, smtpd)}, without "
            "no_milters. If not, bind it to 127.0.0.1 or end its client restrictions with reject.",
        )


def _bypasses(smtpd: Smtpd, for_outsiders: str, listen: Address) -> Findings:
    """Settings that keep mail from a milter that `smtpd_milters` names."""
    parameters = smtpd.parameters
    if smtpd.skips_milters:
        yield POSTFIX.failed(
            f"receive_override_options of {smtpd.name} has no_milters, so no mail is filtered",
            "Take no_milters out of it, and set it only on the service that takes mail back "
            "from a content filter.",
        )
    if parameters["smtpd_proxy_filter"]:
        yield POSTFIX.failed(
            f"{smtpd.name} has an smtpd_proxy_filter, so a milter sees no message there",
            "Run that filter as a content_filter or as a milter.",
        )
    if tables := parameters["smtpd_milter_maps"]:
        instead = smtpd._replace(parameters=parameters | {"smtpd_milters": for_outsiders})
        fix = f"Have {tables} name {spelling(listen, smtpd)} for every client that is not yours."
        if for_outsiders and not any(names_us(milter, listen, smtpd) for milter in instead.milters):
            yield POSTFIX.failed(f"smtpd_milter_maps gives outside clients {for_outsiders}", fix)
        else:
            yield POSTFIX.warning("the clients in smtpd_milter_maps may go unfiltered", fix)


def _examine_service(smtpd: Smtpd, settings: Settings) -> Findings:
    listen, milters = settings.listen, smtpd.milters
    ours = next((milter for milter in milters if names_us(milter, listen, smtpd)), None)
    if not ours:
        listed = smtpd.parameters["smtpd_milters"] or "empty"
        yield POSTFIX.failed(
            f"smtpd_milters of {smtpd.name} is {listed}, without {listen}",
            f"Add {spelling(listen, smtpd)} to it in main.cf, and in master.cf if that overrides "
            "it. Then `postfix reload`.",
        )
        return
    yield POSTFIX.ok(f"{smtpd.name} asks {ours.address}")
    if listen.path:
        yield _reach(ours, listen, smtpd)
    if ours.default_action == "accept":
        yield OUTAGE.ok("Postfix delivers mail while nbmilter is down")
    else:
        yield OUTAGE.failed(
            f"while nbmilter is down, Postfix's action on all mail is {ours.default_action}",
            "Set `milter_default_action = accept`, or `default_action=accept` for this milter.",
        )
    delimiter = smtpd.parameters["recipient_delimiter"]
    if not set(delimiter) <= set(settings.recipient_delimiter):
        yield POSTFIX.warning(
            f"Postfix starts an address's extension at {delimiter!r}, and nbmilter does not",
            f'Set `recipient_delimiter: "{delimiter}"` in the configuration of nbmilter.',
        )
    others = [milter.address for milter in milters if milter is not ours]
    if any(map(_AUTHENTICATORS.search, others)) and not settings.allow.authserv_id:
        yield POSTFIX.warning(
            "mail is checked by OpenDKIM or OpenDMARC, but nbmilter does not use their results",
            "Set `allow.authserv_id` to their AuthservID, so proven correspondents get through.",
        )
    others += [smtpd.parameters[name] for name in ("content_filter", "smtpd_proxy_filter")]
    yield from other_filters.in_postfix(others, settings)


def names_us(milter: Milter, listen: Address, smtpd: Smtpd) -> bool:
    """Whether this entry is meant for us, even if the chroot is in its way."""
    if listen.path:
        return milter.address == str(listen) or _is_same(_opened(milter, smtpd), listen)
    tcp = re.fullmatch(r"inet:\[?([^@]+?)]?:(\d+)", milter.address)
    if not tcp or int(tcp[2]) != listen.port:
        return False
    return listen.host in (tcp[1], *_EVERY_INTERFACE) or bool(_ips(tcp[1]) & _ips(listen.host))


def _ips(host: str) -> set[str]:
    try:
        return {str(found[4][0]) for found in socket.getaddrinfo(host, None)}
    except (OSError, UnicodeError):
        return set()


def _queue(smtpd: Smtpd) -> Path:
    return Path(smtpd.parameters["queue_directory"]).resolve()


def _opened(milter: Milter, smtpd: Smtpd) -> Path:
    """The path that smtpd opens, seen from outside its chroot."""
    path = milter.address.partition(":")[2]
    return (_queue(smtpd) / (path.lstrip("/") if smtpd.is_chrooted else path)).resolve()


def _is_same(path: Path, listen: Address) -> bool:
    try:
        return path.samefile(listen.path)  # perhaps through a bind mount
    except OSError:
        return path == Path(listen.path).resolve()


def spelling(listen: Address, smtpd: Smtpd) -> str:
    if listen.host in _EVERY_INTERFACE:
        return f"inet:127.0.0.1:{listen.port}"
    if listen.path and (path := Path(listen.path).resolve()).is_relative_to(_queue(smtpd)):
        return f"unix:{path.relative_to(_queue(smtpd))}"
    return str(listen)


def _reach(ours: Milter, listen: Address, smtpd: Smtpd) -> Finding:
    path, queue = _opened(ours, smtpd), _queue(smtpd)
    if smtpd.is_chrooted and not (_is_same(path, listen) and path.is_relative_to(queue)):
        return REACH.failed(
            f"smtpd is in a chroot, {queue}, where {ours.address} does not lead to the socket",
            f"Use `listen: unix:{queue}/nbmilter/milter.sock`, and in main.cf "
            "`smtpd_milters = unix:nbmilter/milter.sock`.",
        )
    if os.geteuid() != 0 or not path.exists():
        return REACH.skipped("trying the socket as Postfix takes root and a running daemon")
    user = pwd.getpwnam(smtpd.parameters["mail_owner"])
    groups = os.getgrouplist(user.pw_name, user.pw_gid)
    trial = ["test", "-w", str(path.relative_to(queue) if path.is_relative_to(queue) else path)]
    tried = subprocess.run(
        trial, cwd=queue, user=user.pw_uid, group=user.pw_gid, extra_groups=groups
    )
    if tried.returncode:
        return REACH.failed(
            f"the user {user.pw_name} may not open {path}",
            f'Set `socket: {{mode: "0660", group: {user.pw_name}}}`, run `install -d -o nbmilter '
            f"-g {user.pw_name} -m 2750 {shlex.quote(str(path.parent))}` and restart nbmilter.",
        )
    return REACH.ok(f"the user {user.pw_name} can open {path}")
