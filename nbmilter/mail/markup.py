"""What a reader sees of an HTML part, and the tags behind it.

This cuts at the tags and builds no tree. HTML5 tree building is quadratic by specification: 15 KB
of unclosed formatting tags keeps a conforming parser busy for most of a second.
"""

import html
import re
from itertools import islice, repeat
from typing import NamedTuple

_NEVER_SHOWN = re.compile(
    r"<(?:!(?=--).*?(?:--!?>|\Z)|(?i:(style|script)[\s/>].*?(?:</\1[^>]*+>?|\Z)))", re.DOTALL
)
_TAG = re.compile(r"(<([/!?]\w*+|[a-zA-Z]\w*+)[^>]*+>?)")  # all of it, and its name
_ENTITY = re.compile(r"(&#?\w{1,10};?)")
_MOST_ENTITIES = 5000  # different ones
_BLOCKS = "blockquote br center dd div h1 h2 h3 h4 h5 h6 hr img li p pre table td th title tr"
_GAPS = {slash + name: " " for name in _BLOCKS.split() for slash in ("", "/")}

# One pattern each, because a pattern that starts with a fixed word is many times faster.
_HIDING = [
    re.compile(r"display\s*+:\s*+none"),
    re.compile(r"visibility(?<![-\w]visibility)\s*+:\s*+hidden"),
    re.compile(r"opacity\s*+:\s*+0(?![.\d]{0,9}[1-9])"),
]
# A child can undo these, so they hide only the text that comes straight after the tag.
_FAINT = [
    re.compile(r"font-size\s*+:\s*+(?:0(?![.\d])|1p[xt])"),
    re.compile(r"color(?<![-\w]color)\s*+[:=][\s\"']*+(?:#fff\b|#ffffff|white|transparent)"),
]
_MOST_UNCLOSED = 10  # kinds of element, since each costs a search to the end
_FAINT_CHARS = 500  # less than this in all is captions and buttons, not padding


class Page(NamedTuple):
    text: str
    tags: list[str]  # each once, in order of first use


def render(source: str) -> Page:
    first, *pieces = _TAG.split(_NEVER_SHOWN.sub("", source))
    tags, names, texts = pieces[::3], list(map(str.lower, pieces[1::3])), pieces[2::3]
    distinct = list(dict.fromkeys(tags))
    styles = "".join(distinct).lower()
    if hiding := _matching(_HIDING, distinct, styles):
        _blank_elements([at for at, tag in enumerate(tags) if tag in hiding], names, texts)
    if faint := _matching(_FAINT, distinct, styles):
        _blank_padding([at for at, tag in enumerate(tags) if tag in faint], texts)
    shown = [first] * (2 * len(texts) + 1)
    shown[1::2], shown[2::2] = map(_GAPS.get, names, repeat("")), texts
    return Page(_unescaped("".join(shown)), distinct)


def _matching(patterns: list[re.Pattern[str]], tags: list[str], styles: str) -> set[str]:
    present = [pattern for pattern in patterns if pattern.search(styles)]
    return {tag for pattern in present for tag in tags if pattern.search(tag.lower())}


def _blank_elements(starts: list[int], names: list[str], texts: list[str]) -> None:
    """An element that is never closed hides nothing, or one stray tag would blind the filter."""
    end, unclosed = 0, set[str]()
    for start in starts:
        if start >= end and names[start] not in unclosed and len(unclosed) < _MOST_UNCLOSED:
            try:
                end = _end_of(start, names)
                texts[start:end] = repeat("", end - start)
            except ValueError:
                unclosed.add(names[start])


def _end_of(start: int, names: list[str]) -> int:
    name, end, depth = names[start], start, 1
    while depth:
        start, end = end + 1, names.index(f"/{name}", end + 1)
        depth += names[start:end].count(name) - 1
    return end


def _blank_padding(places: list[int], texts: list[str]) -> None:
    """If that would leave nothing to read, the page is light on dark, and stays as it is."""
    faint = sum(len(texts[at].strip()) for at in places)
    if _FAINT_CHARS < faint < sum(map(len, map(str.strip, texts))):
        for at in places:
            texts[at] = " "


def _unescaped(text: str) -> str:
    """`html.unescape`, once for each different entity, as padding repeats a few many times."""
    pieces = _ENTITY.split(text)
    entities = pieces[1::2]
    meanings = {
        each: html.unescape(each) for each in islice(dict.fromkeys(entities), _MOST_ENTITIES)
    }
    pieces[1::2] = map(meanings.get, entities, entities)
    return "".join(pieces)
