"""Text from bytes in a declared charset.

Only names of real charsets reach Python's codec registry, which also holds codecs that raise or
take quadratic time, and which remembers every name that it is asked for.
"""

from encodings import normalize_encoding
from encodings.aliases import aliases
from functools import lru_cache

_CODECS = {
    name: codec
    for alias, codec in aliases.items()
    for name in (alias, codec)
    if not codec.endswith(("_codec", "rot_13", "mbcs"))
} | {
    "koi8_u": "koi8_u",
    "cp874": "cp874",
    "windows_874": "cp874",
    "windows_31j": "cp932",
    "iso_8859_8_i": "iso8859_8",
    "iso8859_1": "latin_1",
}

# Senders name a charset and use its superset, so mail clients read the superset.
_SUPERSETS = {
    "ascii": "utf_8",
    "latin_1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
    "tis_620": "cp874",
}


def decode(data: bytes, charset: str) -> str:
    """An unknown charset reads as UTF-8, and a bad byte as U+FFFD."""
    text = data.decode(_codec(charset), "replace")
    # UTF-7 can spell half of a surrogate pair, which nothing else can encode.
    return text.encode(errors="replace").decode() if _codec(charset) == "utf_7" else text


@lru_cache(256)
def _codec(charset: str) -> str:
    codec = _CODECS.get(normalize_encoding(charset.lower()), "utf_8")
    return _SUPERSETS.get(codec, codec)
