import time
from typing import TYPE_CHECKING

import click

from nbmilter.cli._options import examples, json_option, with_settings
from nbmilter.cli._terminal import complain, print_rows
from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.mail import address
from nbmilter.mail.printable import plain

if TYPE_CHECKING:
    from nbmilter.store.sender_files import Directory

_COLUMNS = ("sender", "standing", "reason", "date")
_STANDINGS = ("correspondent", "junked if forged", "junked unless proven", "junked")


@examples(
    "nbmilter senders --user ann@example.org",
    "nbmilter senders --user ann@example.org --remove news@shop.example",
)
@click.option("--user", required=True, help="The name of their mailbox, or an address of theirs.")
@click.option("--remove", metavar="ADDRESS", help="Leave this sender's mail to the model again.")
@click.option("--restore", metavar="ADDRESS", help="Undo a --remove.")
@json_option
@with_settings
def command(
    settings: Settings, user: str, remove: str | None, restore: str | None, as_json: bool
) -> None:
    """List the senders whom a user has junked or corresponds with, and the reason for each.

    With --json, it prints a line for each sender.
    """
    from nbmilter.learning.senders import Senders
    from nbmilter.store import database
    from nbmilter.store.senders import SenderLedger

    if remove and restore:
        raise click.UsageError("Give --remove or --restore, and not both.")
    with database.reading(settings) as connection:
        ledger = SenderLedger(connection)
        directory = ledger.directory()
        user = _user(address.normal(user), directory, settings)
        own = Senders.unpack(ledger.signs(user))
    if not settings.user_senders:
        complain("user_senders is off, so these have no effect")
    if sender := remove or restore:
        _change(settings, user, address.normal(sender), is_removal=bool(remove))
        return
    rows = [
        (
            name,
            _STANDINGS[standing.junked_up_to],
            sign.kind.name.lower().replace("_", " "),
            _date(sign.at),
        )
        for name, standing, sign in own.standings()
    ]
    print_rows(_COLUMNS, sorted(rows), as_json)
    aliases = sorted(alias for alias, owners in directory.sealed.items() if user in owners)
    if aliases and not as_json:
        print(f"\nThese also apply to mail for {plain(', '.join(aliases))}.")


def _user(name: str, directory: "Directory", settings: Settings) -> str:
    from nbmilter.mailboxes.mailbox import user_named

    if name in directory.users:
        return name
    owners = directory.owners(name, settings.recipient_delimiter)
    user, *others = sorted(owners) or [user_named(name, directory.users)]
    if others:
        raise Error(f"{name} is shared: name one of {', '.join([user, *others])}")
    if user not in directory.users:
        raise Error(f"no user {name} is known: `retrain` has read no such mailbox")
    return user


def _change(settings: Settings, user: str, sender: str, *, is_removal: bool) -> None:
    from nbmilter.learning.senders_update import editing, writing

    with writing(settings) as ledger, editing(ledger, user) as own:
        if is_removal and any(name == sender for name, _, _ in own.standings()):
            own.remove(sender)
        elif not is_removal and sender in own.removed:
            own.restore(sender)
        else:
            raise Error(
                f"{sender} is not among the {'' if is_removal else 'removed '}senders of {user}"
            )
    print(plain(f"{'Removed' if is_removal else 'Restored'} {sender} for {user}."))


def _date(seconds: float) -> str:
    return time.strftime("%F", time.localtime(seconds))
