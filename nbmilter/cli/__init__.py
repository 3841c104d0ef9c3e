"""The commands. Each is the `command` of the module of its name, imported only when it is used.

`--help` imports them all, so a command imports what is heavy inside its function. Modules whose
names start with an underscore are what the commands share.
"""

import os
import pkgutil
import signal
import sys
import traceback
from importlib import import_module
from typing import Any, cast

import click

from nbmilter import __version__
from nbmilter.cli._terminal import complain
from nbmilter.errors import Error

FAILED = 2  # 1 means spam


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return cast(click.Command, import_module(f"{__name__}.{cmd_name}").command)

    def invoke(self, ctx: click.Context) -> Any:
        """Left to themselves, click and Python would exit 1 on these."""
        sys.excepthook = _crash
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # and so clean up
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (Error, OSError) as error:
            complain(str(error))
        except KeyboardInterrupt:
            ctx.exit(130)
        raise SystemExit(FAILED)


def _crash(*failure: Any) -> None:
    traceback.print_exception(*failure)
    sys.exit(FAILED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="%(prog)s %(version)s")
def cli() -> None:
    """A Naive Bayes spam filter for Postfix and Sendmail.

    Each command takes --config FILE after its name, and has examples in its --help.
    """
