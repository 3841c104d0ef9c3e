"""What a reader sees of an HTML part, and the tags behind it.

This cuts at the tags and builds no tree. HTML5 tree building is quadratic by specification: 15 KB
of unclosed formatting tags keeps a conforming parser busy for most of a second.
"""

import html
import re
from functools import lru_cache
from itertools import islice, repeat
from typing import NamedTuple

_NEVER_SHOWN = "|".join(
    [r"!(?=--).*?(?:--!?>|\Z)"]
    + [rf"(?i:{name}[\s/>][^<]*+.*?(?:</{name}[^>]*+>?|\Z))" for name in ("style", "script")]
)
# Only a quoted value can hold a >.
_ATTRIBUTE = r"""[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+)|)"""
_INSIDE = rf"(?:/?[a-zA-Z][^\s/>]*+(?>(?:{_ATTRIBUTE})*)|)[^>]*+"
# The name, and then all that follows the <, unless it is never shown.
_TAG = re.compile(rf"<(?=([/!?a-zA-Z]\w*+))(?:{_NEVER_SHOWN}|({_INSIDE}>?))", re.DOTALL)
_ENTITY = re.compile(r"(&#?\w{1,10};?)")
_meaning = lru_cache(512)(html.unescape)
_MOST_ENTITIES = 5000  # different ones
_BLOCKS = "blockquote br center dd div h1 h2 h3 h4 h5 h6 hr img li p pre table td th title tr"
_GAPS = {slash + name: " " for name in _BLOCKS.split() for slash in ("", "/")}

# There is no end to the ways of hiding text, so the score limits what any text can do. This one is
# read because it is common and certain, and a young model has no such limit yet.
_UNDISPLAYED = re.compile(
    r"""\sstyle ?= ?(?:"(?:[^"]*;)?|'(?:[^']*;)?|)\s*+display\s*+:\s*+none"""
    r"(?![^>]*;\s*+display\s*+:(?!\s*+none))"  # unless a later declaration overrides it
)
_NONE = re.compile(r"display\s*+:\s*+none")  # much quicker to look for
_MOST_UNCLOSED = 10  # kinds of element, since each costs a search to the end


class Page(NamedTuple):
    text: str
    tags: list[str]  # each once, in order of first use


def render(source: str) -> Page:
    first, *pieces = _TAG.split(source)
    names, tags, texts = list(map(str.lower, pieces[::3])), pieces[1::3], pieces[2::3]
    distinct = list(filter(None, dict.fromkeys(tags)))
    if _NONE.search("".join(distinct).lower()):
        hiding = {tag for tag in distinct if _UNDISPLAYED.search(tag[:2000].lower())}
        _blank_elements([at for at, tag in enumerate(tags) if tag in hiding], names, texts)
    shown = [first] * (2 * len(texts) + 1)
    shown[1::2], shown[2::2] = map(_GAPS.get, names, repeat("")), texts
    return Page(_unescaped("".join(shown)), ["<" + tag for tag in distinct])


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


def _unescaped(text: str) -> str:
    """`html.unescape`, once for each different entity, as padding repeats a few many times."""
    if "&" not in text:
        return text
    pieces = _ENTITY.split(text)
    entities = pieces[1::2]
    meanings = {each: _meaning(each) for each in islice(dict.fromkeys(entities), _MOST_ENTITIES)}
    pieces[1::2] = map(meanings.get, entities, entities)
    return "".join(pieces)
