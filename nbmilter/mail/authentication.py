"""Which domains the site's own Authentication-Results headers (RFC 8601) vouch for."""

import re

from nbmilter.mail.message import Message

_DOMAIN_PROPERTY = {"dmarc": r"header\.from", "dkim": r"header\.[di]", "spf": r"smtp\.mailfrom"}
# The sender chooses what goes in these, and could spell a result there.
_QUOTED_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\])*+"?|\((?:\\.|[^)\\])*+\)?')


def proven_domains(message: Message, authserv_id: str) -> set[str]:
    """For each method, only the topmost header counts. One below it came with the message."""
    domains: set[str] = set()
    settled: set[str] = set()
    for header in message.headers.get("authentication-results", ()):
        server, *results = _QUOTED_OR_COMMENT.sub("", header[:4000].lower()).split(";")
        if server.split()[:1] != [authserv_id.lower()]:
            continue
        for method, name in _DOMAIN_PROPERTY.items():
            own = [result for result in results if re.match(rf"\s*{method}\s*=", result)]
            if own and method not in settled:
                settled.add(method)
                passed = re.compile(rf"\s*\w+\s*=\s*pass\b.*\s{name}=(?:\S*@)?([\w.-]+)")
                domains |= {match[1] for match in map(passed.match, own) if match}
    return domains
