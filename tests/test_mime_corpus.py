"""Our text parts against those that another parser finds in 64 messages from RFCs and clients."""

import json
import re

from nbmilter.mail import mime


def texts_in(message):
    for part in message["parts"]:
        match part["body"]:
            case _ if part["is_encoding_problem"]:
                pass  # a sound or a picture that the other parser gave up on, and left as text
            case {"Text": text} | {"Html": text}:
                yield text
            case {"Message": attached}:
                yield from texts_in(attached)


def comparable(texts):
    """The other parser writes U+FFFD for a byte that is not of the charset."""
    return [
        re.sub(r"(\\x[89a-f][\da-f]|\ufffd)+", "?", text).replace("\r", "")
        for text in texts
        if text
    ]


def test_the_text_parts_are_those_that_another_parser_finds(unpacked):
    paths = sorted(unpacked("mime").glob("*/*.eml"))
    assert len(paths) == 64
    for path in paths:
        expected = texts_in(json.loads(path.with_suffix(".json").read_text()))
        found = [part.text for part in mime.read(path.read_bytes().replace(b"\r\n", b"\n")).parts]
        assert comparable(found) == comparable(expected), path
