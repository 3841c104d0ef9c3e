import os
import subprocess
import sys
import time
from pathlib import Path
from textwrap import indent

import click

from nbmilter.cli import FAILED
from nbmilter.cli._options import examples
from nbmilter.errors import Error
from nbmilter.mail.printable import plain

_AWAIT_MAIL = ("lessons", "mailboxes", "retrain")  # checks that fail until there are mailboxes


@examples("nbmilter setup", "nbmilter setup --dry-run", "nbmilter setup --remove")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--dry-run", is_flag=True, help="Only show the plan.")
@click.option("--remove", is_flag=True, help="Undo it, and keep what was learned.")
@click.option(
    "--root",
    metavar="DIR",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Only write the files, under DIR, without asking.",
)
def command(yes: bool, dry_run: bool, remove: bool, root: Path | None) -> None:
    """Take this host to a running filter: the service, Postfix, Dovecot and the first lessons.

    It shows its plan and asks first. Run it again after an upgrade. It never overwrites your edits.
    """
    from nbmilter.setup import host
    from nbmilter.setup.files import Files
    from nbmilter.setup.plan import Plan

    if not (root or dry_run) and os.geteuid() != 0:
        raise Error("run this as root, or see the plan with --dry-run")
    os.umask(0o022)  # Dovecot and the daemon must be able to read what is written
    files = Files(plan := Plan(root))
    (host.remove if remove else host.install)(plan, files)
    is_live = not (root or remove)
    texts = [step.text for step in plan.steps] + (
        ["run nbmilter retrain, and nbmilter doctor"] if is_live else []
    )
    print(
        "\n".join(["The plan:", *(f"  {plain(text)}" for text in texts)])
        if texts
        else "There is nothing to do."
    )
    if dry_run or not texts or not (yes or root):
        _print_notes(plan.notes)
    if dry_run or not texts:
        return
    if not (yes or root):
        _ask()
    for step in plan.steps:
        try:
            step.take()
        finally:
            files.save()
    is_sound = _learn_and_check() if is_live else True
    _print_notes(plan.notes)
    if not is_sound:
        raise SystemExit(FAILED)


def _print_notes(notes: list[str]) -> None:
    for note in notes:
        print("\n" + indent("\n".join(map(plain, note.split("\n"))), "  ").replace("  ", "* ", 1))


def _ask() -> None:
    try:
        is_agreed = click.confirm("\nGo ahead?")
    except click.Abort:
        is_agreed = False
    if not is_agreed:
        raise Error("nothing was changed" + ("" if sys.stdin.isatty() else "; --yes does not ask"))


def _learn_and_check() -> bool:
    """A site that has too little mail to learn from yet has nothing wrong with it."""
    from nbmilter.cli.doctor import print_finding
    from nbmilter.config.load import DEFAULT_FILE, load
    from nbmilter.doctor.examination import examine
    from nbmilter.doctor.finding import Status
    from nbmilter.setup.service import program

    if (sources := load(DEFAULT_FILE).retrain).maildirs or sources.imap:
        print("\nLearning from the mailboxes", flush=True)
        subprocess.run([program(), "retrain", "--config", DEFAULT_FILE])
        time.sleep(1)  # for the daemon to take up the model
    print()
    findings = list(examine(DEFAULT_FILE, None))
    for finding in findings:
        print_finding(finding)
    failed = {finding.check for finding in findings if finding.status is Status.FAILED}
    if failed.difference(_AWAIT_MAIL):
        print(
            "\nMail is not being filtered yet. Follow the fixes above, and run `nbmilter doctor`."
        )
    elif "lessons" in failed:
        print("\nMail now passes through nbmilter. Tagging starts once it has learned enough.")
    else:
        print("\nMail now passes through nbmilter.")
    return failed.issubset(_AWAIT_MAIL)
