"""Which domains the site's own Authentication-Results header (RFC 8601) vouches for."""

import re

from nbmilter.mail.message import Message

# The sender chooses what goes in these, and could spell a result there.
_QUOTED_OR_COMMENT = re.compile(r'"(?>(?:\\.|[^"\\])*)"?|\((?>(?:\\.|[^)\\])*)\)?')
_PASS = re.compile(
    r"\s*(?:dmarc\s*=\s*pass\b.*\sheader\.from|dkim\s*=\s*pass\b.*\sheader\.[di]"
    r"|spf\s*=\s*pass\b.*\ssmtp\.mailfrom)=(?:\S*@)?([\w.-]+)"
)


def proven_domains(message: Message, authserv_id: str) -> set[str]:
    """Only the topmost header counts. Any below it may have come with the message."""
    header = message.header("authentication-results")[:4000].lower()
    server, *results = _QUOTED_OR_COMMENT.sub("", header).split(";")
    if server.split()[:1] != [authserv_id.lower()]:
        return set()
    return {match[1] for match in map(_PASS.match, results) if match}
