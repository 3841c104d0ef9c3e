"""What the last run leaves in the state folder for /metrics, which never opens the ledger."""

from pathlib import Path

import msgspec

from nbmilter.store.state import replacing


class Report(msgspec.Struct, frozen=True):
    last_run: float = 0.0


def read(state: Path) -> Report | None:
    """Nothing if there is no readable report. The next run writes it anew."""
    try:
        return msgspec.json.decode((state / "report.json").read_bytes(), type=Report)
    except (OSError, msgspec.DecodeError):
        return None


def write(state: Path, report: Report) -> None:
    with replacing(state / "report.json") as file:
        file.write(msgspec.json.encode(report))
