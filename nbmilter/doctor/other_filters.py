"""Another spam filter on the same mail. Both write X-Spam headers, and the later one wins."""

import re
from collections.abc import Sequence

from msgspec.structs import astuple

from nbmilter.config.settings import Settings
from nbmilter.doctor.finding import Check, Finding, Findings
from nbmilter.mail.message import Message

OTHER_FILTER = Check("other filter")

# By name, or by the usual ports of Rspamd and Amavis.
NAMES = re.compile(r"spam|amavis|bogo|mimedefang|:11332\b|:10024\b", re.IGNORECASE)
_OWN_HEADERS = ("x-spam-checker-version", "x-spamd-result", "x-rspamd-server", "x-rspamd-queue-id")
_FIX = (
    "Remove the other filter, or set `mode: observe` while you compare them, or turn off under "
    "`headers` those that it writes."
)


def in_postfix(filters: Sequence[str], settings: Settings) -> Findings:
    if _writes_headers(settings) and (found := list(filter(NAMES.search, filters))):
        text = f"Postfix also uses {', '.join(found)}, and one verdict may overwrite the other"
        yield OTHER_FILTER.warning(text, _FIX)


def in_mail(stamped: Sequence[Message], settings: Settings) -> Finding:
    """Some senders' own filters leave such headers too, so it takes most of the mail."""
    if not _writes_headers(settings):
        return OTHER_FILTER.ok("nbmilter writes only X-NBMilter")
    if not stamped:
        return OTHER_FILTER.skipped("none of the newest mail has been through nbmilter")
    shared = sum(any(name in message.headers for name in _OWN_HEADERS) for message in stamped)
    if shared > 0.8 * len(stamped):
        text = (
            f"{shared} of the newest {len(stamped)} messages also went through SpamAssassin or "
            "Rspamd, and one verdict overwrites the other"
        )
        return OTHER_FILTER.warning(text, _FIX)
    return OTHER_FILTER.ok(f"no sign of one in the newest {len(stamped)} messages")


def _writes_headers(settings: Settings) -> bool:
    return settings.mode == "filter" and any(astuple(settings.headers))
