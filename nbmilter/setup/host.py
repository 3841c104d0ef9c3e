"""The whole plan, in an order in which no mail is lost or held up if it stops at any step."""

import json
import re
from pathlib import Path

from msgspec.structs import replace

from nbmilter.config.load import DEFAULT_FILE, load
from nbmilter.config.settings import DEFAULT_STATE, Settings
from nbmilter.errors import Error
from nbmilter.setup import mail_server, service
from nbmilter.setup.dovecot import RULE, SPOOL_HOOK, Dovecot
from nbmilter.setup.files import Files, shipped
from nbmilter.setup.mail_server import Postfix
from nbmilter.setup.plan import Plan


def install(plan: Plan, files: Files) -> None:
    postfix, dovecot = Postfix.found(plan), Dovecot(plan)
    settings = _configure(plan, files, postfix, dovecot)
    service.install(plan, files, settings)
    service.start(plan)
    plan.command(service.program(), "ping")
    if postfix:
        postfix.connect(files, settings)
    elif not plan.root or plan.path("/etc/mail").exists():
        plan.notes.append(mail_server.advice(plan, settings))
    if dovecot.is_installed or plan.root:
        # Beside another filter, the rule would file what that one flags.
        dovecot.install_rule(files, settings.retrain.spool, files_spam=settings.mode == "filter")
    if dovecot.is_installed and postfix and not postfix.delivers_through_dovecot():
        plan.notes.append(
            "Postfix does not deliver through Dovecot, so spam is tagged but not filed in Junk. "
            "docs/install.md shows how to change that."
        )


def remove(plan: Plan, files: Files) -> None:
    try:
        settings = _settings(plan)
    except Error:  # a mistake in the configuration must not keep it installed
        settings = Settings()
    if postfix := Postfix.found(plan):
        postfix.disconnect(files, settings)
    elif plan.path("/etc/mail/sendmail.mc").exists():
        plan.notes.append("Take nbmilter's INPUT_MAIL_FILTER line out of /etc/mail/sendmail.mc.")
    service.stop(plan, files)
    names = set(files.receipt.files)
    if RULE in names:  # Dovecot must stop asking for the scripts before they go
        files.remove(RULE)
        Dovecot(plan).reload()
    is_in_use = plan.path(SPOOL_HOOK).exists() or not files.will_go(RULE)
    for name in sorted(names - {RULE}):
        if not (is_in_use and name.startswith("/etc/dovecot/nbmilter/")):
            files.remove(name)
    if plan.path(SPOOL_HOOK).exists():
        plan.notes.append(f"Delete {SPOOL_HOOK}, reload Dovecot, and run this again.")
    if plan.steps:
        service.reload_systemd(plan)
        plan.notes.append(
            f"The user {service.USER} and what was learned, in {settings.state}, stay."
        )


def _settings(plan: Plan) -> Settings:
    path = plan.path(DEFAULT_FILE)
    return load(path, DEFAULT_STATE) if path.exists() else Settings()


def _configure(plan: Plan, files: Files, postfix: Postfix | None, dovecot: Dovecot) -> Settings:
    """A configuration that is there is the administrator's, and is followed."""
    if plan.path(DEFAULT_FILE).exists():
        return _settings(plan)
    text, settings = shipped("config/nbmilter.yaml"), Settings()
    text = text.replace(
        "Every value shown is the default, or is commented out.", "Made by `nbmilter setup`."
    )
    if other := mail_server.other_filter(plan, postfix):
        text, settings = (
            text.replace("\nmode: filter", "\nmode: observe"),
            replace(settings, mode="observe"),
        )
        plan.notes.append(
            f"Another spam filter is in use ({other}), so nbmilter only observes. When "
            "`nbmilter report` favours it, remove the other, set `mode: filter`, and run this "
            "again."
        )
    if postfix and (delimiter := postfix.setting("recipient_delimiter")):
        text = text.replace(
            'recipient_delimiter: "+"', f"recipient_delimiter: {json.dumps(delimiter)}"
        )
    maildirs = dovecot.maildirs() if dovecot.is_installed else _without_dovecot(postfix)
    if maildirs:
        text = re.sub(
            r"# retrain:\n.*\n", lambda _: f"retrain:\n  maildirs: {json.dumps(maildirs)}\n", text
        )
    files.install(str(DEFAULT_FILE), text)
    if maildirs:
        written = plan.steps[-1]
        plan.steps[-1] = written._replace(
            text=f"{written.text}, to learn from {', '.join(maildirs)}"
        )
    return settings


def _without_dovecot(postfix: Postfix | None) -> list[str]:
    folder = postfix.setting("home_mailbox") if postfix else ""
    return [str(Path("/home/*", folder))] if folder.endswith("/") else []
