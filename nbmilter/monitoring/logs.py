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
from functools import lru_cache
from typing import Literal

from nbmilter.errors import Error

_BARE = re.compile(r"[!#-<>-~]+")  # printable ASCII but for the space, " and =

_PATIENCE_SECONDS = 1

_as_json = _is_stalled = False


def use(style: Literal["text", "json"]) -> None:
    global _as_json
    _as_json = style == "json"


def log(level: Literal["info", "warning", "error"], event: str, /, **facts: str | float) -> None:
    now = _clock(int(time.time()))
    if _as_json:
        line = json.dumps({"time": now, "level": level, "event": event, **facts})
    else:
        pairs = [
            f" {key}={_word(fact) if isinstance(fact, str) else fact}"
            for key, fact in facts.items()
        ]
        line = f"{now} {level} {event}{''.join(pairs)}"
    _write(line)


def describe(failure: Exception) -> str:
    """What and where. The text of a stray exception could quote the mail."""
    if isinstance(failure, Error | OSError):
        return str(failure)
    place = traceback.extract_tb(failure.__traceback__)[-1]
    return f"{type(failure).__name__} at {place.filename}:{place.lineno}"


def _write(line: str) -> None:
    """A reader that has stalled is waited for once, and then loses lines until it is back."""
    global _is_stalled
    try:
        _is_stalled = not select.select((), (2,), (), 0 if _is_stalled else _PATIENCE_SECONDS)[1]
        if not _is_stalled:
            os.write(2, f"{line}\n".encode())
    except OSError:
        return


def _word(fact: str) -> str:
    return fact if _BARE.fullmatch(fact) else json.dumps(fact)


@lru_cache(1)
def _clock(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))
