"""The options and the form of help that every command shares."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from nbmilter.config.load import load
from nbmilter.config.values import Address

MAIL_PATH = click.Path(exists=True, readable=False, allow_dash=True)
SOCKET = click.types.FuncParamType(Address)

config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Else $NBMILTER_CONFIG, else /etc/nbmilter/nbmilter.yaml, else the defaults.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def examples(*lines: str) -> Callable[[Callable[..., None]], click.Command]:
    """Make a command whose help ends with these examples."""
    return click.command(epilog="\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines))


def with_settings(function: Callable[..., None]) -> Callable[..., None]:
    """Add --config, and pass the settings as the first argument."""

    @config_option
    @wraps(function)
    def run(config: Path | None, **options: Any) -> None:
        function(load(config), **options)

    return run
