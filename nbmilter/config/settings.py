"""Every setting and its default. docs/configuration.md describes them."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType, field

from nbmilter.config.lists import Addresses, Entry, Networks, pattern
from nbmilter.config.retrain import Retrain
from nbmilter.config.values import Address, FileMode, Section

DEFAULT_STATE = Path("/var/lib/nbmilter")

Score = Annotated[float, Meta(ge=-1000, le=1000)]
Count = Annotated[int, Meta(ge=1)]


def cores() -> int:
    return len(os.sched_getaffinity(0))


class Thresholds(Section, frozen=True):
    spam: Score = 5.0
    reject: Score | None = None

    def __post_init__(self) -> None:
        if self.reject is not None and self.reject < self.spam:
            raise ValueError(f"reject must be null, or at least the spam threshold, {self.spam}")


class RecipientThresholds(Section, frozen=True):
    spam: Score | UnsetType = UNSET
    reject: Score | UnsetType | None = UNSET


class Rejection(Section, frozen=True):
    action: Literal["reject", "quarantine", "rehearse"] = "reject"
    text: Annotated[str, Meta(max_length=400)] = "Message rejected as spam"

    def __post_init__(self) -> None:
        if not (self.text and self.text.isascii() and self.text.isprintable()):
            raise ValueError("text must be one line, and ASCII only, as SMTP requires")


class MinimumLessons(Section, frozen=True):
    tag: Count = 30
    reject: Count = 200


class Headers(Section, frozen=True):
    flag: bool = True
    spam: bool = True
    status: bool = True
    score: bool = True
    level: bool = True


class Allow(Section, frozen=True):
    networks: Networks = Networks()
    senders: Addresses = Addresses()
    unauthenticated_senders: Addresses = Addresses()
    authserv_id: str | None = None

    def __post_init__(self) -> None:
        if self.senders and not self.authserv_id:
            raise ValueError(
                "senders needs authserv_id, the name that opens this site's own "
                "Authentication-Results headers"
            )


class Block(Section, frozen=True):
    networks: Networks = Networks()
    senders: Addresses = Addresses()


class Socket(Section, frozen=True):
    mode: FileMode = FileMode("0660")
    group: str | None = None


class Connections(Section, frozen=True):
    limit: Count = 2500
    idle_seconds: Count = 3600


class Metrics(Section, frozen=True):
    listen: Address | None = Address("127.0.0.1:9895")

    def __post_init__(self) -> None:
        if self.listen and self.listen.path:
            raise ValueError("listen must be HOST:PORT or null")


class Log(Section, frozen=True):
    format: Literal["text", "json"] = "text"


class History(Section, frozen=True):
    enabled: bool = True
    days: Count = 14
    megabytes: Count = 1000
    subjects: bool = False

    @property
    def seconds(self) -> int:
        return self.days * 86400


class Reports(Section, frozen=True):
    spam: Addresses = Addresses()
    ham: Addresses = Addresses()

    def __bool__(self) -> bool:
        return bool(self.spam or self.ham)


class Settings(Section, frozen=True):
    state: Path = DEFAULT_STATE
    database: str | None = None
    listen: Address = Address("inet:127.0.0.1:8895")
    socket: Socket = Socket()
    engine: Literal["builtin", "libmilter"] = "builtin"
    workers: Annotated[int, Meta(ge=1, le=256)] = field(default_factory=lambda: min(cores(), 4))
    connections: Connections = Connections()
    mode: Literal["filter", "observe"] = "filter"
    thresholds: Thresholds = Thresholds()
    recipients: dict[str, RecipientThresholds] = field(default_factory=dict)
    recipient_delimiter: Annotated[str, Meta(max_length=10)] = "+"
    rejection: Rejection = Rejection()
    minimum_lessons: MinimumLessons = MinimumLessons()
    headers: Headers = Headers()
    trusted_networks: Networks = Networks(map(Entry, ("127.0.0.0/8", "::1")))
    relays: Networks = Networks()
    allow: Allow = Allow()
    block: Block = Block()
    user_senders: bool = True
    history: History = History()
    reports: Reports = Reports()
    traps: Addresses = Addresses()
    metrics: Metrics = Metrics()
    log: Log = Log()
    retrain: Retrain = Retrain()

    @property
    def learns_from_the_history(self) -> bool:
        return bool(self.reports or self.traps)

    def __post_init__(self) -> None:
        if self.learns_from_the_history and not self.history.enabled:
            raise ValueError("reports and traps need history.enabled")
        for name in self.recipients:
            try:
                pattern(Entry(name))
            except ValueError as mistake:
                raise ValueError(f"recipients: {mistake}") from None
        # With a second @, part of the password would be taken for the host, and get logged.
        if self.database and not re.fullmatch(r"postgres(ql)?://([^@/]*@)?[^@]*", self.database):
            raise ValueError(
                "database must be postgresql://USER@HOST:PORT/NAME, "
                "with any @ or / in a password written as %40 or %2F"
            )
