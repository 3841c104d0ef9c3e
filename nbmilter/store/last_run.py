"""What the last run leaves in the state folder for /metrics, which never opens the ledger."""

from pathlib import Path

import msgspec

from nbmilter.store.state import replacing


class LastRun(msgspec.Struct, frozen=True):
    last_run: float = 0.0
    rescued: int = 0  # flagged messages that users took out of Junk, in the last 30 days
    reported: int = 0  # passed messages that users put in Junk, in the last 30 days
    held: int = 0  # votes that the harm check keeps out of the model
    last_retrain: float = 0.0  # when `retrain` last read all its sources, or 0 for never
    unreadable: int = 0  # sources and mailboxes that that run could not read in full
    history_read: float = 0.0  # up to when `retrain` has taken the reports in the history


def read(state: Path) -> LastRun | None:
    """Nothing if there is no readable report. The next run writes it anew."""
    try:
        return msgspec.json.decode((state / "report.json").read_bytes(), type=LastRun)
    except (OSError, msgspec.DecodeError):
        return None


def write(state: Path, report: LastRun) -> None:
    with replacing(state / "report.json") as file:
        file.write(msgspec.json.encode(report))
