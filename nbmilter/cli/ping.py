import click

from nbmilter.cli._options import SOCKET, examples, with_settings
from nbmilter.config.settings import Settings
from nbmilter.config.values import Address


@examples("nbmilter ping", "nbmilter ping --via unix:/run/nbmilter/milter.sock")
@click.option("--via", type=SOCKET, metavar="SOCKET", help="Else the `listen` setting.")
@with_settings
def command(settings: Settings, via: Address | None) -> None:
    """Check that the daemon answers a milter handshake."""
    from nbmilter.milter.client import Client

    with Client(via or settings.listen, timeout=5):
        print(f"A milter answers at {via or settings.listen}")
