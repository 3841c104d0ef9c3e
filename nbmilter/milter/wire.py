"""The milter protocol's packets and flags, and what we ask of a mail server.

A packet is a 32-bit length, a command letter, and data whose strings end in NUL.
"""

import struct
from enum import IntFlag

VERSION = 6
MAX_PACKET = 1 << 20  # the most that the protocol lets two sides agree on
MAX_BODY_CHUNK = 65535
PROBE = "check@client.invalid"  # the sender of what `check --via` and `doctor` ask about

LENGTH = struct.Struct(">I")
OPTIONS = struct.Struct(">III")

# What the mail server sends, and what a filter replies, as libmilter's mfdef.h names them.
SMFIC_OPTNEG = b"O"
SMFIC_MACRO = b"D"
SMFIC_CONNECT = b"C"
SMFIC_HELO = b"H"
SMFIC_MAIL = b"M"
SMFIC_RCPT = b"R"
SMFIC_DATA = b"T"
SMFIC_HEADER = b"L"
SMFIC_EOH = b"N"
SMFIC_BODY = b"B"
SMFIC_BODYEOB = b"E"
SMFIC_UNKNOWN = b"U"
SMFIC_ABORT = b"A"
SMFIC_QUIT_NC = b"K"
SMFIC_QUIT = b"Q"
SMFIR_CONTINUE = b"c"
SMFIR_ACCEPT = b"a"
SMFIR_REJECT = b"r"
SMFIR_TEMPFAIL = b"t"
SMFIR_DISCARD = b"d"
SMFIR_REPLYCODE = b"y"
SMFIR_ADDHEADER = b"h"
SMFIR_INSHEADER = b"i"
SMFIR_CHGHEADER = b"m"
SMFIR_QUARANTINE = b"q"


class Ability(IntFlag):
    ADD_HEADERS = 0x1
    CHANGE_HEADERS = 0x10
    QUARANTINE = 0x20
    CHOOSE_MACROS = 0x100


# By command: the flag that leaves the step out, and the flag that leaves out its reply.
STEPS = {
    SMFIC_CONNECT: (0x1, 0x1000),
    SMFIC_HELO: (0x2, 0x2000),
    SMFIC_MAIL: (0x4, 0x4000),
    SMFIC_RCPT: (0x8, 0x8000),
    SMFIC_DATA: (0x200, 0x10000),
    SMFIC_HEADER: (0x20, 0x80),
    SMFIC_EOH: (0x40, 0x40000),
    SMFIC_BODY: (0x10, 0x80000),
    SMFIC_UNKNOWN: (0x100, 0x20000),
}

ABILITIES = sum(Ability)
# No step gets a reply, so a whole message can come in one read.
WANTED_STEPS = sum(
    STEPS[step][0] for step in (SMFIC_HELO, SMFIC_DATA, SMFIC_EOH, SMFIC_UNKNOWN)
) + sum(no_reply for _, no_reply in STEPS.values())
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
