"""One message as a mail server sends it, a packet at a time."""

from nbmilter.milter.wire import OPTIONS, packet


def offer(abilities=0x1FF, steps=0x1FFFFF):
    return packet(b"O", OPTIONS.pack(6, abilities, steps))


OFFER = offer()
STEPS = [
    OFFER,
    packet(b"C", b"mail.example.net\x004\x10\x00203.0.113.25\0"),
    packet(b"D", b"Mi\0Q1\0"),
    packet(b"M", b"<a@example.net>\0SIZE=99\0"),
    packet(b"R", b"<b@example.org>\0"),
    packet(b"L", b"From\0a@example.net\0"),
    packet(b"L", b"x-nbmilter\0forged\0"),
    packet(b"N"),
    packet(b"B", b"hello\r\n"),
    packet(b"E"),
]
