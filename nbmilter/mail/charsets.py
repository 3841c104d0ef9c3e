"""Text from bytes in a declared charset, in bodies and in the encoded words of headers.

Only names of real charsets reach Python's codec registry, which also holds codecs that raise or
take quadratic time, and which remembers every name that it is asked for.
"""

import codecs
import re
from encodings import normalize_encoding
from encodings.aliases import aliases
from functools import lru_cache

import webencodings

ENCODED_WORD = r"=\?[^?\s]{1,60}\?[bBqQ]\?[^?]{0,2000}+\?="

_ENCODED_RUN = re.compile(rf"{ENCODED_WORD}(?>(?:\s*{ENCODED_WORD})*)")
_RAW = re.compile(r"[^\0-\x7f]+")  # UTF-8 that the sender should have encoded
# Mail also has charsets that browsers lack or refuse, such as UTF-7, HZ and the DOS code pages.
_MAIL_CODECS = {
    name: codec
    for alias, codec in aliases.items()
    for name in (alias, codec)
    if not codec.endswith(("_codec", "rot_13", "mbcs"))
}
# WHATWG's decoders for these read a superset, and Python's of the same name do not.
_SUPERSETS = {"gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext"}


def decode(data: bytes, charset: str) -> str:
    """An unknown charset reads as UTF-8, and a bad byte as an escape such as \\xfc."""
    codec = _codec(charset)
    text = codec.decode(data, "backslashreplace")[0]
    # UTF-7 can spell half of a surrogate pair, which nothing else can encode.
    return text.encode(errors="replace").decode() if codec.name == "utf-7" else text


def decode_words(header: str) -> str:
    return _ENCODED_RUN.sub(_decoded_run, header)


def _decoded_run(run: re.Match[str]) -> str:
    """Neighbours are joined before they are decoded, since senders split them in a character."""
    from email.errors import HeaderParseError  # slow to load
    from email.header import decode_header

    try:
        pieces = decode_header(_RAW.sub(lambda raw: "=" + raw[0].encode().hex("="), run[0]))
    except (HeaderParseError, ValueError):
        return run[0]
    return "".join(
        decode(data, (charset or "").partition("*")[0]) if isinstance(data, bytes) else data
        for data, charset in pieces
    )


@lru_cache(256)
def _codec(charset: str) -> codecs.CodecInfo:
    found = webencodings.lookup(charset)
    # WHATWG's utf-16 is little-endian, and Python's heeds a byte order mark.
    if not found or found.name == "replacement" or charset.lower() == "utf-16":
        return codecs.lookup(_MAIL_CODECS.get(normalize_encoding(charset.lower()), "utf_8"))
    codec: codecs.CodecInfo = found.codec_info
    return codecs.lookup(_SUPERSETS[found.name]) if found.name in _SUPERSETS else codec
