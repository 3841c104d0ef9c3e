"""The daemon's user, its folders, and what starts it: systemd, or else an init script and cron."""

import grp
import os
import pwd
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from nbmilter.config.settings import DEFAULT_STATE, Settings
from nbmilter.errors import Error
from nbmilter.setup.files import SHIPPED, Files, shipped
from nbmilter.setup.plan import Plan, find

USER, SPOOL_GROUP = "nbmilter", "nbmilter-spool"
LINK = "/usr/local/bin/nbmilter"  # which the shipped files name

_UNITS = "/etc/systemd/system"
_SOCKET, _SERVICE, _TIMER = "nbmilter.socket", "nbmilter.service", "nbmilter-retrain.timer"
_SCRIPT = "/etc/init.d/nbmilter"


def program() -> Path:
    """This very command."""
    called = Path(sys.argv[0])
    return (
        called.resolve()
        if called.name == "nbmilter"
        else Path(sys.executable).with_name("nbmilter")
    )


def install(plan: Plan, files: Files, settings: Settings) -> None:
    if not plan.root:
        _require_runnable()
        _add_user(plan, settings)
        if _needs_link():
            plan.add(f"link {LINK} to {program()}", partial(_link, files))
    if _has_systemd(plan):
        for path in sorted((SHIPPED / "systemd").iterdir()):
            kind = path.suffix[1:]
            name = (
                f"/etc/{kind}.d/nbmilter.conf"
                if kind in ("sysusers", "tmpfiles")
                else f"{_UNITS}/{path.name}"
            )
            is_changed = files.install(name, _adapted(f"systemd/{path.name}", settings))
            if kind == "socket" and is_changed and plan.path(name).exists():
                plan.command("systemctl", "stop", _SOCKET, _SERVICE)  # it has a new address
    else:
        files.install(_SCRIPT, _adapted("config/init.d/nbmilter", settings), 0o755)
        files.install("/etc/cron.d/nbmilter", _adapted("config/cron/nbmilter", settings))
        files.install("/etc/logrotate.d/nbmilter", shipped("config/logrotate/nbmilter"))
        if not find("cron"):
            plan.notes.append(
                "Nothing will run `nbmilter retrain` every night until you install cron."
            )


def start(plan: Plan) -> None:
    """Or restart, since the program may be new."""
    if _has_systemd(plan):
        plan.command("systemctl", "daemon-reload")
        plan.command("systemctl", "enable", "--now", _SOCKET, _TIMER)
        plan.command("systemctl", "enable", _SERVICE)
        plan.command("systemctl", "restart", _SERVICE)
    else:
        plan.command("update-rc.d", "nbmilter", "defaults")
        plan.command(_SCRIPT, "restart")


def stop(plan: Plan, files: Files) -> None:
    units = [
        each
        for each in (_SOCKET, _SERVICE, _TIMER, "nbmilter-spool.path")
        if plan.path(f"{_UNITS}/{each}").exists()
    ]
    if units and find("systemctl"):
        plan.command("systemctl", "disable", *(["--now"] if _has_systemd(plan) else []), *units)
    if plan.path(_SCRIPT).exists():
        plan.command(_SCRIPT, "stop")
        plan.command("update-rc.d", "-f", "nbmilter", "remove")
    if files.receipt.link:
        plan.add(f"delete {LINK}", partial(_unlink, files))


def reload_systemd(plan: Plan) -> None:
    if _has_systemd(plan):
        plan.command("systemctl", "daemon-reload")


def _has_systemd(plan: Plan) -> bool:
    return bool(plan.root) or Path("/run/systemd/system").exists()


def _require_runnable() -> None:
    """The service cannot see into anybody's home."""
    places = program(), Path(sys.executable).resolve()
    is_hidden = any(place.is_relative_to(home) for place in places for home in ("/root", "/home"))
    if not is_hidden and os.geteuid() == 0:
        try:
            subprocess.run(
                [program(), "--version"], user="nobody", cwd="/", capture_output=True, check=True
            )
        except (OSError, subprocess.CalledProcessError):
            is_hidden = True
    if is_hidden:
        raise Error(
            f"the user {USER} could not run {program()}; install it outside the home folders, "
            "with `/usr/bin/python3 -m venv /opt/nbmilter`"
        )


def _add_user(plan: Plan, settings: Settings) -> None:
    try:
        pwd.getpwnam(USER)
    except KeyError:
        home = "--home-dir", str(DEFAULT_STATE), "--no-create-home"
        plan.command(
            "useradd", "--system", "--user-group", *home, "--shell", "/usr/sbin/nologin", USER
        )
    try:
        grp.getgrnam(SPOOL_GROUP)
    except KeyError:
        plan.command("groupadd", "--system", SPOOL_GROUP)
    for folder, group, mode in (
        (settings.state, USER, "750"),
        (settings.retrain.spool, SPOOL_GROUP, "3770"),
    ):
        if not folder.exists():
            plan.command("install", "-d", "-o", USER, "-g", group, "-m", mode, folder)
    with suppress(FileNotFoundError):
        if settings.state.stat().st_uid == 0:  # root has run `learn` before this
            plan.command("chown", "-R", f"{USER}:{USER}", settings.state)


def _adapted(name: str, settings: Settings) -> str:
    """With this site's program, address and state."""
    text, listen = shipped(name).replace(LINK, str(program())), settings.listen
    if listen.path:
        group = f"SocketGroup={settings.socket.group or USER}"
        text = text.replace("NoDelay=yes", f"{group}\nSocketMode={settings.socket.mode:04o}")
    place = listen.path or str(listen).removeprefix("inet:").replace("localhost:", "127.0.0.1:")
    text = text.replace("ListenStream=127.0.0.1:8895", f"ListenStream={place}")
    if settings.state != DEFAULT_STATE:
        text = text.replace("\nUMask=", f'\nReadWritePaths="{settings.state}"\nUMask=')
    return text.replace("/var/spool/nbmilter", str(settings.retrain.spool))


def _needs_link() -> bool:
    """A link to an earlier installation would hide this one."""
    if Path(LINK).is_symlink():
        return (target := Path(LINK).resolve()).name == "nbmilter" and target != program()
    return not (program().is_relative_to("/usr/bin") or Path(LINK).exists())


def _link(files: Files) -> None:
    Path(LINK).unlink(missing_ok=True)
    Path(LINK).symlink_to(program())
    files.receipt.link = LINK


def _unlink(files: Files) -> None:
    if Path(LINK).is_symlink():
        Path(LINK).unlink()
    files.receipt.link = ""
