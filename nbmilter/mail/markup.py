"""What a reader sees of an HTML part, and the tags behind it.

This is one pass over the tags and builds no tree. HTML5 tree building is quadratic by
specification: 15 KB of unclosed formatting tags keeps a conforming parser busy for most of a
second.
"""

import html
import re
from collections import defaultdict
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(<(?:!--.*?(?:-->|\Z)
           |(?i:style\b.*?(?:</style>|\Z)|script\b.*?(?:</script>|\Z))
           |[a-zA-Z/!?][^>]*+>?)
        |&\#?\w{1,10};?)""",
    re.DOTALL | re.VERBOSE,
)
_NAME = re.compile(r"</?(\w*)")
_BREAK = re.compile(
    r"article|blockquote|br|center|d[dt]|div|footer|h[1-6r]|header|img|li|p|pre|section|t[dhr]|title"
)
# These hide all that the element holds.
_HIDING = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|opacity\s*:\s*0(?![.\d]*[1-9])|\shidden[\s=>]"
)
# A child can undo these, so they hide only the text that follows the tag.
_FAINT = re.compile(
    r"""font-size\s*:\s*[01](?:px|pt|[;"'\s])
      |(?<![-\w])color\s*[:=][\s"']*+(?:\#f{3}\b|\#f{6}|white|transparent)""",
    re.VERBOSE,
)
_FAINT_CHARS = 500  # less than this is a caption or a button, not padding


class Page(NamedTuple):
    text: str
    tags: list[str]  # each once, in order of first use


def render(source: str) -> Page:
    pieces = _TOKEN.split(source)
    tokens = pieces[1::2]
    shown = {token: _shown_as(token) for token in set(tokens)}
    pieces[1::2] = map(shown.__getitem__, tokens)
    tags = [token for token in dict.fromkeys(tokens) if token[0] == "<" and token[1] not in "/!"]
    styles = " ".join(tags).lower()
    if _HIDING.search(styles) or (len(source) > 10 * _FAINT_CHARS and _FAINT.search(styles)):
        pieces = _without_hidden(pieces, tokens)
    return Page("".join(pieces), tags)


def _name(tag: str) -> str:
    return match[1].lower() if (match := _NAME.match(tag)) else ""


def _shown_as(token: str) -> str:
    if token[0] == "&":
        return html.unescape(token)
    return " " if _BREAK.fullmatch(_name(token)) else ""


def _without_hidden(pieces: list[str], tokens: list[str]) -> list[str]:
    """An element that is never closed hides nothing, or one stray tag would blind the filter."""
    traits = {
        token: (_name(token), _HIDING.search(token.lower()), _FAINT.search(token.lower()))
        for token in set(tokens)
    }
    visible = [pieces[0]]
    open_at: defaultdict[str, list[int | None]] = defaultdict(list)
    for token, gap, text in zip(tokens, pieces[1::2], pieces[2::2], strict=True):
        name, hiding, faint = traits[token]
        if token[1] != "/":
            open_at[name].append(len(visible) if hiding else None)
        elif open_at[name] and (start := open_at[name].pop()) is not None:
            del visible[start:]
        visible.append(gap if faint and len(text) > _FAINT_CHARS else gap + text)
    return visible
