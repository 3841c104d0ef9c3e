"""Who a message says that it is from, and whether the site's own filters could confirm that.

Headers are read here before any encoded word in them is decoded. So a display name can neither
hide the address nor pass for it, and no text that a sender chooses can pass for a result.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from nbmilter.mail import address
from nbmilter.mail.address import QUOTED
from nbmilter.mail.message import Message

_MOST_FROM_CHARS = 2000  # of each line
_MOST_LINES = 8
_MOST_RESULTS_CHARS = 8000

# The property that names the domain, for each method of RFC 8601. They are in the order of the
# headers that OpenDMARC and OpenDKIM leave, from the top.
_METHODS = {
    "dmarc": ("header.from",),
    "spf": ("smtp.mailfrom",),
    "dkim": ("header.d", "header.i"),
}
_RANKS = {method: rank for rank, method in enumerate(_METHODS)}
_FAILURES = ("fail", "softfail", "hardfail")
_RESULT = re.compile(rf'(?>(?:{QUOTED}|[^;"])+)', re.DOTALL)
_PAIR = re.compile(rf'([\w./-]++)\s*+=\s*+((?>(?:{QUOTED}|[^\s"])*))|{QUOTED}|[\w./-]++', re.DOTALL)


class Sender(NamedTuple):
    user: str
    domain: str

    def __str__(self) -> str:
        return f"{self.user}@{self.domain}"


class Proof(IntEnum):
    FAIL = 1
    NONE = 2  # the site has no results, or they say nothing
    PASS = 3


def of(message: Message) -> Sender | None:
    """Nothing if `From` names no address, or several."""
    found = authors(message)
    return Sender(*address.split(found[0])) if len(found) == 1 else None


def authors(message: Message) -> list[str]:
    """Every different address in the `From` lines."""
    lines = message.undecoded("from")[:_MOST_LINES]
    found = [each for line in lines for each in address.in_header(line, _MOST_FROM_CHARS)]
    return list(dict.fromkeys(found))


def mailing_list(message: Message) -> str:
    return message.header("list-id")[-300:].rpartition("<")[2].partition(">")[0].strip().lower()


def proof(message: Message, domain: str, authserv_id: str | None, *, relayed: bool) -> Proof:
    """A pass must be for exactly the sender's domain.

    Of `relayed` mail only signatures count, since SPF and DMARC have judged the relay's address.
    """
    if not authserv_id:
        return Proof.NONE
    results = [
        result
        for result in _own_results(message, authserv_id.lower())
        if result.method == "dkim" or not relayed
    ]
    failed = {result.method for result in results if result.outcome in _FAILURES}
    passed = {result.domain for result in results if result.outcome == "pass"}
    if domain in passed and "dmarc" not in failed:
        return Proof.PASS
    return Proof.FAIL if failed else Proof.NONE


def proof_if_checked(
    message: Message, domain: str, authserv_id: str | None, *, relayed: bool
) -> Proof:
    """For junking a sender. Mail that the site has not checked is taken at its word."""
    if authserv_id and "authentication-results" in message.headers:
        return proof(message, domain, authserv_id, relayed=relayed)
    return Proof.PASS


class _Result(NamedTuple):
    method: str
    outcome: str
    domain: str


def _own_results(message: Message, authserv_id: str) -> Iterator[_Result]:
    """A forged header lies right below the site's own. So a pass counts only if each header above
    it is ours too, and leaves its method to a filter that ran earlier. Nobody forges a failure.
    """
    reached = -1
    for line in message.undecoded("authentication-results")[:_MOST_LINES]:
        if len(line) > _MOST_RESULTS_CHARS:  # a cut could shorten a domain to another
            return
        server, *clauses = _RESULT.findall(address.without_comments(line.lower())) or [""]
        if re.split(r"[\s/]", server.replace('"', "").strip())[0] != authserv_id:
            return
        results = list(filter(None, map(_result, clauses)))
        ranks = [_RANKS[result.method] for result in results]
        is_in_order = min(ranks, default=0) > reached
        yield from (result for result in results if is_in_order or result.outcome != "pass")
        has_results = any("=" in clause for clause in clauses)
        reached = max([reached, *ranks]) if has_results else len(_RANKS)


def _result(clause: str) -> _Result | None:
    (method, outcome), *pairs = _PAIR.findall(clause) or [("", "")]
    if (method := method.partition("/")[0]) not in _METHODS:
        return None
    properties = dict(reversed(pairs))  # the first of each name
    value = next(filter(None, map(properties.get, _METHODS[method])), "")
    return _Result(method, outcome, address.normal_domain(value.rpartition("@")[2].strip('"<>')))
