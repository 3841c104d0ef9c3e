from pathlib import Path

from nbmilter.cli._options import config_option, examples


@examples("nbmilter serve", "NBMILTER_LISTEN=unix:/run/nbmilter/milter.sock nbmilter serve")
@config_option
def command(config: Path | None) -> None:
    """Run the milter in the foreground.

    It logs to standard error. SIGHUP reloads the configuration, and SIGTERM lets the messages in
    progress finish. A newly published model is picked up with no signal.
    """
    from nbmilter.daemon.supervisor import serve

    serve(config)
