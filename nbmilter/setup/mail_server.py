"""Tells Postfix of the daemon, beside the milters that it has. For Sendmail it only says how."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from nbmilter.config.settings import Settings
from nbmilter.doctor import other_filters, postconf
from nbmilter.doctor.postconf import Milter, Smtpd
from nbmilter.doctor.postfix import names_us, spelling
from nbmilter.errors import Error
from nbmilter.setup.files import Files, shipped
from nbmilter.setup.plan import Plan, run, succeeds

_MILTERS, _ACTION = "smtpd_milters", "milter_default_action"
_LISTS = _MILTERS, f"non_{_MILTERS}"
_DELIVERY = ("mailbox_transport", "mailbox_command", "virtual_transport", "local_transport")
_ENTRY = re.compile(r"{[^}]*}|(?:\${[^}]*}|[^\s,{])+")
_SENDMAIL_MC = "/etc/mail/sendmail.mc"


class Postfix:
    def __init__(self, plan: Plan, program: str) -> None:
        self._plan, self._program = plan, program
        self._folder = plan.path("/etc/postfix") if plan.root else None

    @classmethod
    def found(cls, plan: Plan) -> "Postfix | None":
        program = postconf.program()
        return (
            cls(plan, program) if program and plan.path("/etc/postfix/main.cf").exists() else None
        )

    def setting(self, name: str) -> str:
        return self._ask("-x", name).get(name, "")

    def filters(self) -> list[str]:
        """All that might name another spam filter."""
        names = _MILTERS, "content_filter", "smtpd_proxy_filter", "mailbox_command"
        options = [value for name, value in self._ask("-xP").items() if name.endswith(names)]
        return _ENTRY.findall(" ".join([*self._ask("-x", *names).values(), *options]))

    def delivers_through_dovecot(self) -> bool:
        return bool(re.search("lmtp|dovecot", " ".join(self._ask("-x", *_DELIVERY).values())))

    def connect(self, files: Files, settings: Settings) -> None:
        services = postconf.receiving_services(self._program, self._folder)
        if not services or self._move(files, settings, services):
            return
        if any(names_us(milter, settings.listen, x) for x in services for milter in x.milters):
            return
        given, entry = self._ask("-n"), spelling(settings.listen, services[0])
        if entry in (others := given.get(_MILTERS, "")):
            return  # master.cf overrides it, as `doctor` will say
        changes = {}
        if self.setting(_ACTION) != "accept":
            if others or self.setting(
                "non_smtpd_milters"
            ):  # what their failure does is not ours to change
                entry = f"{{ {entry}, default_action=accept }}"
            else:
                changes[_ACTION] = "accept"
        changes[_MILTERS] = f"{others}, {entry}" if others else entry
        before = {name: given.get(name) for name in changes}
        self._change(files, entry, changes, before)

    def _move(self, files: Files, settings: Settings, services: list[Smtpd]) -> bool:
        """Return whether our entry is from an earlier `listen`. It keeps its place and options."""
        old, new = _milter(files.receipt.milter), spelling(settings.listen, services[0])
        if not old.address or _is_named(files.receipt.milter, settings, services):
            return False
        given, changes = self._ask("-n"), {}
        for name in _LISTS:
            entries = _ENTRY.findall(given.get(name, ""))
            if stale := [x for x in entries if _milter(x) == old]:
                if any(_is_named(x, settings, services) for x in entries):  # added by hand
                    entries = [x for x in entries if x not in stale]
                changes[name] = ", ".join(
                    x.replace(old.address, new) if x in stale else x for x in entries
                )
        if changes:
            self._change(files, files.receipt.milter.replace(old.address, new), changes, {})
        return _MILTERS in changes

    def _change(
        self, files: Files, entry: str, changes: dict[str, str], before: dict[str, str | None]
    ) -> None:
        def change() -> None:
            files.receipt.milter = entry
            files.receipt.postfix |= before
            self._set(changes)

        self._plan.add(
            f"in Postfix, set {'; '.join(f'{n} = {v}' for n, v in changes.items())}", change
        )
        self._reload()

    def disconnect(self, files: Files, settings: Settings) -> None:
        """Milters that were added since stay, and so does an action that they now rely on."""
        receipt, given = files.receipt, self._ask("-n")
        services = postconf.receiving_services(self._program, self._folder)

        def is_ours(entry: str) -> bool:
            return entry == receipt.milter or _is_named(entry, settings, services)

        for name, value in self._ask("-P").items():
            if name.endswith(_MILTERS) and any(map(is_ours, _ENTRY.findall(value))):
                raise Error(
                    f"first take nbmilter out of {name} in master.cf, or its mail may be deferred"
                )
        changes: dict[str, str | None] = {}
        for name in _LISTS:
            entries = _ENTRY.findall(given.get(name, ""))
            if any(map(is_ours, entries)):
                changes[name] = ", ".join(x for x in entries if not is_ours(x)) or None
        if _MILTERS in changes and not changes[_MILTERS]:
            changes |= receipt.postfix

        def change() -> None:
            self._set(changes)
            receipt.milter, receipt.postfix = "", {}

        if changes or receipt.milter:
            self._plan.add("take nbmilter out of Postfix's milters", change)
            self._reload()

    def _ask(self, *arguments: str) -> dict[str, str]:
        return postconf.ask(self._program, self._folder, *arguments)

    def _set(self, changes: Mapping[str, str | None]) -> None:
        for name, value in changes.items():
            self._ask(*(("-X", name) if value is None else ("-e", f"{name} = {value}")))

    def _reload(self) -> None:
        if not self._plan.root and succeeds("postfix", "status"):
            self._plan.add("run postfix reload", partial(run, "postfix", "reload"))


def _milter(entry: str) -> Milter:
    return Milter(re.split(r"[\s,]", entry.strip("{} "))[0], "")


def _is_named(entry: str, settings: Settings, services: list[Smtpd]) -> bool:
    """Whether this entry names the daemon where it listens now."""
    return any(names_us(_milter(entry), settings.listen, x) for x in services)


def other_filter(plan: Plan, postfix: Postfix | None) -> str:
    """The setting or line that names one, if any does."""
    lines = postfix.filters() if postfix else []
    for name in (_SENDMAIL_MC, "/etc/procmailrc"):
        if plan.path(name).is_file():
            text = plan.path(name).read_text(errors="replace")
            lines += re.findall(r"(?m)^(?:INPUT_MAIL_FILTER|\s*\|).*", text)
    others = [line.strip() for line in lines if "nbmilter" not in line]
    return next(filter(other_filters.NAMES.search, others), "")


def advice(plan: Plan, settings: Settings) -> str:
    """Where there is no Postfix."""
    if not plan.path(_SENDMAIL_MC).exists():
        return f"Found no Postfix or Sendmail. Point your mail server at {settings.listen}."
    listen = settings.listen
    place = f"local:{listen.path}" if listen.path else f"inet:{listen.port}@{listen.host}"
    line = (
        shipped("config/sendmail/nbmilter.mc")
        .splitlines()[-1]
        .replace("inet:8895@127.0.0.1", place)
    )
    return (
        f"Add this to {_SENDMAIL_MC}, above the MAILER lines. "
        f"Then run `make -C {Path(_SENDMAIL_MC).parent}`, and restart Sendmail.\n\n{line}"
    )
