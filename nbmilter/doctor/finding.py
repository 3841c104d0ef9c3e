"""What one check found, and what to do about it."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple


class Status(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"  # there was nothing to judge by
    WARNING = "warning"
    FAILED = "failed"


class Finding(NamedTuple):
    check: str
    status: Status
    text: str
    fix: str = ""


Findings = Iterator[Finding]


class Check(NamedTuple):
    name: str

    def ok(self, text: str) -> Finding:
        return Finding(self.name, Status.OK, text)

    def skipped(self, text: str) -> Finding:
        return Finding(self.name, Status.SKIPPED, text)

    def warning(self, text: str, fix: str) -> Finding:
        return Finding(self.name, Status.WARNING, text, fix)

    def failed(self, text: str, fix: str) -> Finding:
        return Finding(self.name, Status.FAILED, text, fix)
