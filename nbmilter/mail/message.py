"""A message as the filter reads it: headers, the text that a reader sees, and how it is built."""

import re
import unicodedata
from typing import NamedTuple

from nbmilter.mail import markup, mime, stamp
from nbmilter.mail.excerpt import Raw

TEXT_CHARS = 30_000  # of visible text, which is all that is scored
SOURCE_CHARS = 256 * 1024  # of text and HTML that is searched for them
ADDED_IF_MISSING = ("from", "message-id")
_MOST_WORDS = 6000
_PIECE_CHARS = 500  # normalized at a time, since a run of combining marks takes quadratic time
_BESIDE_HTML_CHARS = 100  # room for a list's footer, and too little to drown the page

# As other filters write their verdict there: ***SPAM***, [Possible Spam 7.1], {Junk?}
SUBJECT_TAG = re.compile(r"[\[{(*]+ ?(?:\w+ )?(?:spam|junk)\b[^\]})*]{0,20}[\]})*]+ *", re.I)
GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
# Characters that take no space or show as nothing, and that `split` does not know.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e01ef]+"
)


class Message(NamedTuple):
    headers: mime.Headers
    text: str
    tags: list[str]
    parts: list[mime.Part]
    limits: tuple[str, ...]
    source: bytes  # the excerpt that it was parsed from

    def header(self, name: str) -> str:
        """The topmost header of a lower-case name, or nothing."""
        return self.headers[name][0] if name in self.headers else ""

    def undecoded(self, name: str) -> list[str]:
        """The headers of a lower-case name as they were sent, for reading their structure."""
        if name not in self.headers:
            return []
        return mime.undecoded(self.source, name)

    @property
    def stamp(self) -> stamp.Stamp | None:
        return stamp.read(self.header("x-nbmilter"))

    @property
    def is_gtube(self) -> bool:
        return any(GTUBE in part.text for part in self.parts)

    def as_the_daemon_saw_it(self) -> "Message":
        """A stored copy, less the headers that it gained after the daemon stamped it."""
        if "x-nbmilter" not in self.headers or not (seen := self.stamp) or seen.received is None:
            return self
        headers = {name: lines for name, lines in self.headers.items() if name not in seen.lacks}
        return self._replace(headers=headers).with_first_hops(seen.received)

    def with_first_hops(self, count: int) -> "Message":
        """Only so many `Received` lines, from the bottom."""
        headers = dict(self.headers)
        received = headers.pop("received", [])
        if count > 0 and received:
            headers["received"] = received[-count:]
        return self._replace(headers=headers)


def parse_headers(raw: Raw) -> Message:
    """The message as if it had no body, which is much quicker."""
    head = mime.head_of(raw.data)
    return Message(mime.read_headers(head), "", [], [], (), head)


def parse(raw: Raw) -> Message:
    headers, parts, limits = mime.read(raw.data)
    shown = [part for part in parts if part.shown and part.text]
    cut = raw.cut or sum([len(part.text) for part in shown]) > SOURCE_CHARS
    rich: list[str] = []
    plain: list[str] = []
    tags: list[str] = []
    for part in shown:
        text = _ends(part.text, SOURCE_CHARS // len(shown)) if cut else part.text
        if part.kind == "text/html":
            text, own_tags = markup.render(text)
            tags += own_tags
        (rich if part.kind == "text/html" and not part.filename else plain).append(text)
    text = legible(" ".join(plain))
    if rich and (page := legible(" ".join(rich))):
        text = f"{page} {text[:_BESIDE_HTML_CHARS]}"[:TEXT_CHARS].rstrip()
    return Message(headers, text, tags, parts, (*limits, "size") if cut else limits, raw.data)


def _ends(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2]} {text[-length // 2 :]}"


def legible(text: str) -> str:
    """The start of the text, with single spaces, and one spelling for what looks the same."""
    if not text.isascii():
        text = _INVISIBLE.sub("", text)
    words = text.split(maxsplit=_MOST_WORDS)
    del words[_MOST_WORDS:]
    text = " ".join(words)[:TEXT_CHARS]
    if text.isascii():
        return text
    pieces = [text[at : at + _PIECE_CHARS] for at in range(0, len(text), _PIECE_CHARS)]
    return "".join([unicodedata.normalize("NFKC", piece) for piece in pieces])[:TEXT_CHARS]
