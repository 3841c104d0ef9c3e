"""The X-NBMilter header: what the daemon thought of a message, and how much of it there was.

The header comes back from mailboxes that users control, so reading it never raises.
"""

import math
import re

from msgspec import Struct

from nbmilter.labels import Verdict

HEADER = "X-NBMilter"


class Stamp(Struct, frozen=True, gc=False):
    verdict: Verdict
    score: float = 0.0
    probability: float = 0.5
    model: str = "none"
    received: int | None = None  # how many Received lines the daemon saw
    lacks: tuple[str, ...] = ()  # headers that the server may add after the daemon has looked
    limit: tuple[str, ...] = ()  # limits that the message went past
    override: str = ""  # as `rule`, the step that came before the model
    via: str = ""  # `relay`, if it came through one
    seal: str = ""

    def __str__(self) -> str:
        text = (
            f"verdict={self.verdict}; score={self.score:.2f}; "
            f"probability={self.probability:.4f}; model={self.model}"
        )
        if self.received is not None:
            text += f"; received={self.received}"
        for key, names in (("lacks", self.lacks), ("limit", self.limit)):
            if names:
                text += f"; {key}={','.join(names)}"
        for key, value in (("via", self.via), ("seal", self.seal), ("rule", self.override)):
            if value:
                text += f"; {key}={value}"
        return text


def read(value: str) -> Stamp | None:
    items = dict(re.findall(r"\b([a-z]{1,20})=([\w.,-]{1,60})", value[:1000], re.ASCII))
    try:
        stamp = Stamp(
            Verdict(items["verdict"]),
            float(items["score"]),
            float(items["probability"]),
            items["model"],
            abs(int(items["received"])) if "received" in items else None,
            tuple(items["lacks"].split(",")) if "lacks" in items else (),
            tuple(items["limit"].split(",")) if "limit" in items else (),
            items.get("rule", ""),
            items.get("via", ""),
            items.get("seal", ""),
        )
    except (KeyError, ValueError):
        return None
    return stamp if math.isfinite(stamp.score) and 0 <= stamp.probability <= 1 else None
