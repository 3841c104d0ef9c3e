"""Folds the letters that spammers borrow from another script because they look the same.

Only a word that mixes scripts is changed. The table is Unicode's confusables.
"""

import re
from functools import cache
from typing import NamedTuple

import msgspec

_LATIN = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f"
# Greek, Cyrillic, Armenian, Cherokee, Coptic and Lisu
_OTHER = "\u0386-\u0556\u0561-\u0586\u13a0-\u13f5\u2c80-\u2ce3\ua4d0-\ua4f7\uab70-\uabbf"
_ALPHABETS = ("\u0410-\u044f", "\u0391-\u03c9")  # of Russian and Greek, which borrow from Latin

_IS_LATIN, _IS_OTHER = re.compile(f"[{_LATIN}]"), re.compile(f"[{_OTHER}]")
_SEAM = re.compile(f"[{_OTHER}](?:(?=[{_LATIN}])|(?<=[{_LATIN}].))")
_MIXED_WORD = re.compile(
    f"(?<![{_LATIN}{_OTHER}])(?:[{_LATIN}]++[{_OTHER}]|[{_OTHER}]++[{_LATIN}])[{_LATIN}{_OTHER}]*+"
)
_MOST_WORDS = 1000


class _Tables(NamedTuple):
    twins: dict[int, str]  # letters that look just like a Latin one
    to_latin: dict[int, str]  # those, and their small forms
    from_latin: dict[re.Pattern[str], dict[int, str]]  # by alphabet


class _Confusable(msgspec.Struct):
    c: str


def folded(text: str) -> str:
    return _MIXED_WORD.sub(_in_one_script, text, _MOST_WORDS) if _SEAM.search(text) else text


def _in_one_script(match: re.Match[str]) -> str:
    word, tables = match[0], _tables()
    is_mostly_latin = 2 * len(_IS_LATIN.findall(word)) > len(word)
    if not is_mostly_latin and _IS_OTHER.search(word.translate(tables.twins)):
        for alphabet, table in tables.from_latin.items():
            if alphabet.search(word):
                return word.translate(table)
    return word.translate(tables.to_latin)


@cache
def _tables() -> _Tables:
    """From the library's data and not its module, which would hold 10 MB in every worker."""
    from importlib.resources import files

    data = files("confusable_homoglyphs").joinpath("confusables.json").read_bytes()
    twins = {
        letter: "I" if like.c == "l" and letter.isupper() else like.c
        for letter, (like, *_) in msgspec.json.decode(
            data, type=dict[str, list[_Confusable]]
        ).items()
        if _IS_OTHER.fullmatch(letter) and _IS_LATIN.fullmatch(like.c) and like.c.isascii()
    }
    loose = {letter.lower(): twin.lower() for letter, twin in twins.items()} | twins
    from_latin = {
        alphabet: {
            ord(twin): x for x, twin in (*loose.items(), *twins.items()) if alphabet.match(x)
        }
        for alphabet in (re.compile(f"[{letters}]") for letters in _ALPHABETS)
    }
    return _Tables(str.maketrans(twins), str.maketrans(loose), from_latin)
