"""The milter protocol's packets and flags, and what we ask of a mail server.

A packet is a 32-bit length, a command letter, and data whose strings end in NUL.
"""

import struct
from enum import IntFlag

VERSION = 6
MAX_PACKET = 1 << 20  # the most that the protocol lets two sides agree on
MAX_BODY_CHUNK = 65535

LENGTH = struct.Struct(">I")
OPTIONS = struct.Struct(">III")


class Ability(IntFlag):
    ADD_HEADERS = 0x1
    CHANGE_HEADERS = 0x10
    QUARANTINE = 0x20
    CHOOSE_MACROS = 0x100


# By command: the flag that leaves the step out, and the flag that leaves out its reply.
STEPS = {
    b"C": (0x1, 0x1000),  # connect
    b"H": (0x2, 0x2000),  # HELO
    b"M": (0x4, 0x4000),  # MAIL
    b"R": (0x8, 0x8000),  # RCPT
    b"T": (0x200, 0x10000),  # DATA
    b"L": (0x20, 0x80),  # one header
    b"N": (0x40, 0x40000),  # end of the headers
    b"B": (0x10, 0x80000),  # a chunk of the body
    b"U": (0x100, 0x20000),  # an unknown SMTP command
}

ABILITIES = sum(Ability)
# No step gets a reply, so a whole message can come in one read.
WANTED_STEPS = sum(STEPS[step][0] for step in (b"H", b"T", b"N", b"U")) + sum(
    no_reply for _, no_reply in STEPS.values()
)
MACROS = {2: "i {auth_authen}", 5: "i"}  # by stage: MAIL, and the end of the message


class ProtocolError(Exception):
    """The other side broke the protocol, and the connection cannot go on."""


def packet(command: bytes, data: bytes = b"") -> bytes:
    return LENGTH.pack(len(data) + 1) + command + data


def strings(*texts: str) -> bytes:
    return ("\0".join(texts) + "\0").encode()


def smtp_text(text: str) -> str:
    """Mail servers treat the text of a reply as a format string."""
    return text.replace("%", "%%")
