"""The state folder: who owns it, what the model holds, its ledger, and when `retrain` last ran."""

import shlex
import stat
import time
from pathlib import Path

from nbmilter.config.settings import Settings
from nbmilter.doctor.finding import Check, Finding
from nbmilter.errors import Error
from nbmilter.filter.scanner import Scanner
from nbmilter.store import last_run, model_file

STATE, LESSONS, RETRAIN = Check("state"), Check("lessons"), Check("retrain")
LEDGER = Check("ledger")
STALE_HOURS = 48  # a nightly run may be missed once

_SCHEDULE = "Run `nbmilter retrain`, and enable nbmilter-retrain.timer or the cron line."


def ownership(state: Path) -> Finding:
    quoted = shlex.quote(str(state))
    try:
        folder, files = state.stat(), {path.name: path.lstat() for path in state.iterdir()}
    except PermissionError:
        return STATE.failed(f"cannot read {state}", "Run this as root or as the folder's owner.")
    except OSError as error:
        return STATE.failed(f"{state}: {error.strerror}", "Run `nbmilter setup`, which makes it.")
    if strays := sorted(name for name, file in files.items() if file.st_uid != folder.st_uid):
        text = f"{', '.join(strays)} in {state} must belong to the folder's owner"
        return STATE.failed(text, f"chown -R --reference={quoted} {quoted}")
    is_exposed = folder.st_mode & stat.S_IXOTH and any(
        file.st_mode & (stat.S_IROTH | stat.S_IWOTH) for file in files.values()
    )
    if is_exposed or folder.st_mode & stat.S_IWOTH:
        return STATE.failed(f"{state} is open to every user", f"chmod -R o= {quoted}")
    return STATE.ok(f"{state} is private and has one owner")


def lessons(settings: Settings) -> tuple[Finding, str | None]:
    """The finding, and the id of the model if it can be read."""
    try:
        scanner = Scanner(settings, model_file.load(settings.state))
    except Error as error:
        return LESSONS.failed(str(error), "As root, run `nbmilter rebuild`."), None
    model = scanner.model
    if trouble := _ledger_trouble(settings, has_taught=any(model.lessons.values())):
        return trouble, model.id
    held = " and ".join(f"{count} {label}" for label, count in model.lessons.items())
    teach = (
        "This passes by itself once users have read and junked enough mail, and `nbmilter retrain "
        "--dry-run` says what is lacking. Or run `nbmilter learn --ham PATH --spam PATH`."
    )
    if not scanner.is_trained:
        text = f"{held}: mail passes as untrained below {settings.minimum_lessons.tag} of each"
        return LESSONS.failed(text, teach), model.id
    if settings.thresholds.reject is not None and not scanner.may_reject:
        text = f"{held}: nothing is rejected below {settings.minimum_lessons.reject} of each"
        return LESSONS.warning(text, teach), model.id
    return LESSONS.ok(held), model.id


def _ledger_trouble(settings: Settings, *, has_taught: bool) -> Finding | None:
    """Of a SQLite ledger, whose loss shows nowhere else until the next lesson or backup."""
    from nbmilter.store import database

    if settings.database:
        return None
    path, fix = database.sqlite_path(settings), "Run `nbmilter restore --replace` with a backup."
    try:
        if not database.inspect_file(settings) and has_taught:
            return LEDGER.failed(f"{path} is missing or empty, so no lesson can be added", fix)
    except database.MalformedLedgerError:
        return LEDGER.failed(f"{path} is damaged", fix)
    except Error as error:
        return LEDGER.failed(str(error), "Run this as root or as the folder's owner.")
    return None


def last_retrain(settings: Settings) -> Finding:
    last = last_run.read(settings.state) or last_run.LastRun()
    if not last.last_retrain:
        if settings.retrain.maildirs or settings.retrain.imap:
            return RETRAIN.failed("it has never run", _SCHEDULE)
        return RETRAIN.skipped("it has never run, and has no mailboxes to read on this host")
    when = time.strftime("it last ran on %F at %R", time.localtime(last.last_retrain))
    review = "They do no harm. `nbmilter lessons --held` shows whose they are."
    if time.time() - last.last_retrain > STALE_HOURS * 3600:
        return RETRAIN.failed(f"{when}, over {STALE_HOURS} hours ago", _SCHEDULE)
    if last.unreadable:
        fix = "`nbmilter retrain --dry-run` names them."
        return RETRAIN.failed(f"{when}, and could not read {last.unreadable} of its sources", fix)
    if last.held:
        return RETRAIN.warning(f"{when}, and {last.held} votes that look wrong are held", review)
    return RETRAIN.ok(when)
