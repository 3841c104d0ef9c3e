"""The options that choose votes by user and date."""

from datetime import datetime

import click


def _name(context: click.Context, option: click.Parameter, user: str | None) -> str | None:
    return None if user is None else user.strip().lower()


def _seconds(context: click.Context, option: click.Parameter, date: datetime | None) -> int:
    return int(date.timestamp()) if date else 0


user_option = click.option("--user", callback=_name, help="As `nbmilter lessons` names them.")
since_option = click.option(
    "--since",
    type=click.DateTime(["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S"]),
    metavar="DATE",
    callback=_seconds,
    help="Votes cast from then on: YYYY-MM-DD, or with HH:MM, in local time.",
)
