"""A message as the filter reads it: headers, the text that a reader sees, and how it is built."""

import re
import unicodedata

from msgspec import Struct
from msgspec.structs import replace

from nbmilter.mail import markup, mime, stamp
from nbmilter.mail.excerpt import Raw

TEXT_CHARS = 30_000  # of visible text, which is all that is scored
SOURCE_CHARS = 256 * 1024  # of text and HTML that is searched for them
ADDED_IF_MISSING = ("from", "message-id")
_MOST_WORDS = 6000
_PIECE_CHARS = 500  # normalized at a time, since a run of combining marks takes quadratic time

# As other filters write their verdict there: ***SPAM***, [Possible Spam 7.1], {Junk?}, SPAM:
SUBJECT_TAG = re.compile(
    r"(?:(?:[\[{(<*+#=]|(?<!\w)!){1,20}|--)\?* ?(?:\w{1,20}[ _-])?"
    r"(?:spam(?:verdacht)?|спам|phishing|(?:junk|bulk)(?! (?!(?:e-?)?mail\b)[a-z]))\b"
    r"[^\]})>*+#=!]{0,20}?(?:[\]})>*+#=!]{1,20}|--):? *"
    r"|^(?:(?:possible|probable|suspected|likely) )?(?:spam|junk)(?:[ -](?:low|med|high))?\??: *",
    re.IGNORECASE,
)
_TAG_WORD = re.compile("spam|спам|junk|bulk|phishing")  # much quicker to look for
GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
# Characters that take no space or show as nothing, and that `split` does not know.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e01ef]+"
)
_ASCII = bytes(range(128))
# Western letters and punctuation. Normalizing changes none but the ellipsis, and the space is gone.
_SETTLED = re.compile(
    "[\u00a0-\u00a7\u00a9\u00ab\u00ae\u00b0\u00b7\u00bb\u00bf-\u00ff\u2013\u2014\u2018-\u2022\u2026\u20ac]*"
)


class Message(Struct, frozen=True, gc=False):
    headers: mime.Headers
    text: str
    tags: list[str]
    parts: list[mime.Part]
    limits: tuple[str, ...]
    as_sent: mime.Headers  # where that may differ from `headers`

    def header(self, name: str) -> str:
        """The topmost header of a lower-case name, or nothing."""
        return self.headers[name][0] if name in self.headers else ""

    def undecoded(self, name: str) -> list[str]:
        """The headers of a lower-case name as they were sent, for reading their structure."""
        return self.as_sent.get(name) or self.headers[name] if name in self.headers else []

    @property
    def subject(self) -> str:
        """Without the verdict that another filter may have put in it."""
        subject = self.header("subject")[:1000]
        return (
            SUBJECT_TAG.sub("", subject) if _TAG_WORD.search(subject.lower()) else subject
        ).strip()

    @property
    def stamp(self) -> stamp.Stamp | None:
        return stamp.read(self.header("x-nbmilter"))

    @property
    def is_gtube(self) -> bool:
        return any(part.holds(GTUBE) for part in self.parts)

    def as_the_daemon_saw_it(self) -> "Message":
        """A stored copy, less the headers that it gained after the daemon stamped it."""
        if "x-nbmilter" not in self.headers or not (seen := self.stamp) or seen.received is None:
            return self
        headers = {name: lines for name, lines in self.headers.items() if name not in seen.lacks}
        return replace(self, headers=headers).with_first_hops(seen.received)

    def with_first_hops(self, count: int) -> "Message":
        """Only so many `Received` lines, from the bottom."""
        headers = dict(self.headers)
        received = headers.pop("received", [])
        if count > 0 and received:
            headers["received"] = received[-count:]
        return replace(self, headers=headers)


def parse_headers(raw: Raw) -> Message:
    """The message as if it had no body, which is much quicker."""
    found = mime.read_headers(raw.data)
    return Message(found.headers, "", [], [], (), found.undecoded)


def parse(raw: Raw) -> Message:
    found = mime.read(raw.data)
    text, tags, cut = _rendered([part for part in found.parts if part.shown and part.text])
    if not text and (others := [part for part in found.parts if not part.shown and part.text]):
        text, _, cut = _rendered(others)
    limits = (*found.limits, "size") if cut or raw.cut else found.limits
    return Message(found.headers, text, tags, found.parts, limits, found.undecoded)


def _rendered(parts: list[mime.Part]) -> tuple[str, list[str], bool]:
    """Their text with attachments last, their HTML tags, and whether any was too long to read."""
    cut = sum([len(part.text) for part in parts]) > SOURCE_CHARS
    inline: list[str] = []
    attached: list[str] = []
    tags: list[str] = []
    for part in parts:
        text = _ends(part.text, SOURCE_CHARS // len(parts)) if cut else part.text
        if part.kind == "text/html":
            text, own_tags = markup.render(text)
            tags += own_tags
        (attached if part.filename else inline).append(text)
    return legible(" ".join(inline + attached)), tags, cut


def _ends(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2]} {text[-length // 2 :]}"


def legible(text: str) -> str:
    """The start of the text, with single spaces, and one spelling for what looks the same."""
    # Most text has few characters beyond ASCII, and a look at those alone saves every other pass.
    odd = "" if text.isascii() else _beyond_ascii(text)
    if odd and _INVISIBLE.search(odd):
        text = _INVISIBLE.sub("", text)
    words = text.split(maxsplit=_MOST_WORDS)
    del words[_MOST_WORDS:]
    text = " ".join(words)[:TEXT_CHARS]
    if not odd:
        return text
    if not _SETTLED.fullmatch(odd):
        from nbmilter.mail import lookalikes  # slow to load

        pieces = [text[at : at + _PIECE_CHARS] for at in range(0, len(text), _PIECE_CHARS)]
        text = "".join([unicodedata.normalize("NFKC", piece) for piece in pieces])
        return lookalikes.folded(text[:TEXT_CHARS])
    return text.replace("\u2026", "...")[:TEXT_CHARS]


def _beyond_ascii(text: str) -> str:
    return text.encode(errors="replace").translate(None, _ASCII).decode()
