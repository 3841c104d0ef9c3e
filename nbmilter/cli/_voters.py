"""The options that choose votes by user and date."""

from collections.abc import Collection
from datetime import datetime
from typing import TYPE_CHECKING

import click

from nbmilter.errors import Error

if TYPE_CHECKING:
    from nbmilter.store.votes import Vote


def chosen(votes: Collection["Vote"], user: str | None, since: int) -> list["Vote"]:
    from nbmilter.mailboxes.mailbox import user_named

    if user is not None:
        user = user_named(user, {vote.voter for vote in votes})
    own = [vote for vote in votes if user in (None, vote.voter)]
    if user is not None and not own:
        raise Error(f"the ledger has no user {user}; `nbmilter lessons` names those it has")
    return [vote for vote in own if vote.at >= since]


def _name(context: click.Context, option: click.Parameter, user: str | None) -> str | None:
    return None if user is None else user.strip().lower()


def seconds(context: click.Context, option: click.Parameter, date: str | None) -> int:
    try:
        return 0 if date is None else int(datetime.fromisoformat(date.strip()).timestamp())
    except (ValueError, OverflowError):
        raise click.BadParameter("give an ISO date or time, such as 2026-03-01T14:30.") from None


user_option = click.option(
    "--user", callback=_name, help="The name of their mailbox, or their address."
)
since_option = click.option(
    "--since",
    metavar="DATE",
    callback=seconds,
    help="Votes cast from then on: an ISO date or time, local unless it has an offset.",
)
