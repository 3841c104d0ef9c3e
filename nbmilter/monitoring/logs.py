"""The daemon's log: one line for each event, on standard error, as text or JSON.

A value cannot break its line, and a log that cannot be written stops no mail. The standard
library's logging would block, and costs more for each message.
"""

import json
import os
import re
import select
import time
import traceback
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Literal

from nbmilter.errors import Error

Level = Literal["info", "warning", "error"]

_BARE = re.compile(r"[!#-<>-~]+")  # printable ASCII but for the space, " and =

_PATIENCE_SECONDS = 1

_as_json = _is_stalled = False


def use(style: Literal["text", "json"]) -> None:
    global _as_json
    _as_json = style == "json"


def log(level: Level, event: str, /, **facts: str | float) -> None:
    write([line(level, event, facts)])


def line(level: Level, event: str, facts: Mapping[str, str | float]) -> bytes:
    now = _clock(int(time.time()))
    if _as_json:
        return json.dumps({"time": now, "level": level, "event": event, **facts}).encode() + b"\n"
    pairs = [f" {key}={_word(x) if isinstance(x, str) else x}" for key, x in facts.items()]
    return f"{now} {level} {event}{''.join(pairs)}\n".encode()


def write(lines: Iterable[bytes]) -> None:
    """As many at a time as a pipe takes whole, so that the lines of two workers never mix."""
    together = b""
    for each in lines:
        if together and len(together) + len(each) > select.PIPE_BUF:
            _write(together)
            together = b""
        together += each
    if together:
        _write(together)


def describe(failure: Exception) -> str:
    """What and where. The text of a stray exception could quote the mail."""
    if isinstance(failure, Error | OSError):
        return str(failure)
    place = traceback.extract_tb(failure.__traceback__)[-1]
    return f"{type(failure).__name__} at {place.filename}:{place.lineno}"


def _write(lines: bytes) -> None:
    """A reader that has stalled is waited for once, and then loses lines until it is back."""
    global _is_stalled
    try:
        _is_stalled = not select.select((), (2,), (), 0 if _is_stalled else _PATIENCE_SECONDS)[1]
        if not _is_stalled:
            os.write(2, lines)
    except OSError:
        return


def _word(fact: str) -> str:
    return fact if _BARE.fullmatch(fact) else json.dumps(fact)


@lru_cache(1)
def _clock(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))
