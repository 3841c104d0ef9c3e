from pathlib import Path
from typing import TYPE_CHECKING

import click

from nbmilter.cli import FAILED
from nbmilter.cli._options import config_option, examples, json_option
from nbmilter.cli._terminal import print_json
from nbmilter.mail.printable import plain

if TYPE_CHECKING:
    from nbmilter.doctor.finding import Finding


@examples("nbmilter doctor", "nbmilter doctor --json --postfix-config /etc/postfix-in")
@click.option(
    "--postfix-config",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of main.cf and master.cf, if it is not Postfix's default.",
)
@json_option
@config_option
def command(config: Path | None, postfix_config: Path | None, as_json: bool) -> None:
    """Check the whole chain, and print the fix for each failure.

    Run it as root. It changes nothing, and exits 2 if a check failed.
    """
    from nbmilter.doctor.examination import examine
    from nbmilter.doctor.finding import Status

    has_failed = False
    for finding in examine(config, postfix_config):
        has_failed |= finding.status is Status.FAILED
        if as_json:
            print_json(finding._asdict())
        else:
            print_finding(finding)
    raise SystemExit(FAILED if has_failed else 0)


def print_finding(finding: "Finding") -> None:
    status = "FAILED" if finding.status == "failed" else finding.status
    print(f"{status:8} {finding.check}: {plain(finding.text)}")
    if finding.fix:
        print(f"{'':8} Fix: {plain(finding.fix)}")
