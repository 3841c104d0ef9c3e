"""Dovecot 2.3 or 2.4: where its mailboxes are, and the rule that files spam in Junk."""

import itertools
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from nbmilter.errors import Error
from nbmilter.setup.files import SHIPPED, Files, shipped
from nbmilter.setup.plan import Plan, find, run, succeeds

RULE = "/etc/dovecot/conf.d/95-nbmilter-filing.conf"
SPOOL_HOOK = "/etc/dovecot/conf.d/96-nbmilter-spool.conf"

_CONFIG, _SCRIPTS = "/etc/dovecot/dovecot.conf", "/etc/dovecot/nbmilter"
_SCRIPT = f"{_SCRIPTS}/file-spam.sieve"
_VARIABLE = re.compile(r"%[\d.A-Z-]*(?:\{[^}]*\}|[a-zA-Z])")
_LETTERS = {"domain": "d", "username": "n", "home": "h", "user": "u"}
_MOST_USERS = 50  # whose homes are looked up


class Dovecot:
    """Under a root that has no Dovecot, it stands for the version on this host, or else 2.3."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._config = plan, plan.path(_CONFIG)
        self.is_installed = self._config.exists() and bool(find("doveconf"))
        self._given = ""
        with suppress(Error, OSError):
            self._given = run("doveconf", "-n", "-c", self._config)
        if self._config.exists():
            self._is_new = "dovecot_config_version" in self._given + self._config.read_text(
                errors="replace"
            )
        else:
            self._is_new = bool(find("dovecot")) and not run("dovecot", "--version").startswith(
                "2.3"
            )

    def maildirs(self) -> list[str]:
        """Patterns for `retrain.maildirs`. There are none for another kind of store."""
        if self._is_new:
            driver, path, control = (
                _mail_setting(self._given, name, name)
                for name in ("mail_driver", "mail_path", "mail_control_path")
            )
        else:
            location = _mail_setting(self._given, "location", "mail_location")
            driver, path, *options = f"{location}:".split(":")
            control = dict(each.partition("=")[::2] for each in options).get("CONTROL", "")
        if driver not in ("maildir", ""):
            self._plan.notes.append(
                f"Dovecot keeps mail as {driver}, which `retrain` can read only over IMAP. "
                "Set `retrain.imap`: see docs/mailboxes.md."
            )
            return []
        path, ending = path or "~/Maildir", f":CONTROL={_in_short_form(control)}" if control else ""
        below_home = re.match(r"~|%h|%\{home\}", path)
        paths = (
            [home + path[below_home.end() :] for home in self._homes()] if below_home else [path]
        )
        return [_as_pattern(each) + ending for each in paths]

    def install_rule(self, files: Files, spool: Path, *, files_spam: bool) -> None:
        """Without `files_spam` it only upgrades what is there."""
        plan = self._plan
        if not (files_spam or plan.path(RULE).exists()):
            return
        if not plan.root and not find("sievec"):
            plan.notes.append(
                "To have spam filed in Junk, install dovecot-sieve and run this again."
            )
            return
        changed = [
            files.install(
                f"{_SCRIPTS}/{path.name}",
                path.read_text().replace("/var/spool/nbmilter", str(spool)),
                0o644 if path.suffix else 0o755,
            )
            for path in sorted((SHIPPED / "config/dovecot/sieve").iterdir())
        ]
        changed.append(files.install(RULE, self._rule()))
        is_compiled = Path(_SCRIPT).with_suffix(".svbin").exists()
        if (any(changed) or not is_compiled) and not plan.root:
            plan.add(
                "compile the Sieve scripts, and reload Dovecot", partial(self._activate, files)
            )

    def reload(self) -> None:
        if self.is_installed and not self._plan.root:
            self._plan.add("reload Dovecot", partial(succeeds, "doveadm", "reload"))

    def _activate(self, files: Files) -> None:
        """A rule that Dovecot cannot load would stop all delivery, so it is taken out again."""
        try:
            if _SCRIPT not in run("doveconf", "-n", "-c", _CONFIG):
                self._plan.notes.append(f"Dovecot does not read {RULE}. Include it in {_CONFIG}.")
                return
            run("sievec", "-c", _CONFIG, _SCRIPT)  # without -c, it asks the running server
            if Path(SPOOL_HOOK).exists():
                run("sievec", "-c", _CONFIG, f"{_SCRIPTS}/report-move.sieve")
        except Error as error:
            files.delete(RULE)
            self._plan.notes.append(f"The filing rule is not installed, because {error}")
        succeeds("doveadm", "reload")  # it may not be running

    def _rule(self) -> str:
        """In 2.3 a setting has one value, so ours must leave room for the administrator's."""
        if self._is_new:
            return shipped("config/dovecot/2.4/95-nbmilter-filing.conf")
        names = (f"sieve_before{number if number > 1 else ''}" for number in itertools.count(1))
        # From the files, because `doveconf` shows only our own values once the rule is installed.
        others = [x for x in self._config.parent.rglob("*.conf") if x != self._plan.path(RULE)]
        theirs = "\n".join(path.read_text(errors="replace") for path in sorted(others))
        free = next(name for name in names if not _setting(theirs, name))
        extensions = _setting(theirs, "sieve_extensions").split()
        if not {"special-use", "+special-use"}.intersection(extensions):
            extensions.append("+special-use")
        text = shipped("config/dovecot/2.3/95-nbmilter-filing.conf")
        text = text.replace("  sieve_before =", f"  {free} =")
        return text.replace("= +special-use", f"= {' '.join(extensions)}")

    def _homes(self) -> list[str]:
        """Patterns. The user database knows best, if it can be asked and has users yet."""
        homes = set()
        with suppress(Error, OSError):
            for user in (
                [] if self._plan.root else run("doveadm", "user", "*").split()[:_MOST_USERS]
            ):
                home = run("doveadm", "user", "-f", "home", user).strip()
                own = {user, *user.split("@")}
                if not own.isdisjoint(parts := home.split("/")):
                    homes.add("/".join("*" if part in own else part for part in parts))
        stated = re.search(r"(?m)(?:\bhome ?= ?|^mail_home = )(/(?:%\{[^}]*\}|\S)+)", self._given)
        return sorted(homes) or [stated[1] if stated else "/home/*"]


def _setting(text: str, name: str) -> str:
    found = re.findall(rf"(?m)^\s*{name} *= *([^#\n]*)", text)
    return found[-1].strip('" ') if found else ""


def _mail_setting(given: str, in_namespace: str, outside: str) -> str:
    """As IMAP has it for the inbox. `doveconf` indents all that is in a block."""
    blocks = dict(re.findall(r"(?ms)^(\S[^\n]*) \{$(.*?)^\}", given))
    namespaces = (text for name, text in blocks.items() if name.startswith("namespace"))
    inbox = next((each for each in namespaces if _setting(each, "inbox") == "yes"), "")
    return (
        _setting(inbox, in_namespace)
        or _setting(blocks.get("protocol imap", ""), outside)
        or _setting(re.sub(r"(?m)^ .*", "", given), outside)
    )


def _as_pattern(path: str) -> str:
    return _VARIABLE.sub("*", path).rstrip("/")


def _in_short_form(path: str) -> str:
    """With the variables that `retrain.maildirs` knows."""

    def shortened(found: re.Match[str]) -> str:
        modifiers, words = found.groups()
        if part := re.search(r"substr\( *(-?\d+) *(?:, *(-?\d+) *)?\)", words):  # 2.4's filter
            modifiers = f"{part[1]}.{part[2] or 0}"
        modifiers += "M" * ("md5" in words)
        letter = next((letter for sign, letter in _LETTERS.items() if sign in words), "")
        return f"%{modifiers}{letter}" if letter else found[0]

    return re.sub(r"%([\d.A-Z-]*)\{([^}]*)\}", shortened, path)
