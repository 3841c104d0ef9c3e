from nbmilter.mail.message import parse
from nbmilter.mailboxes import reading


def gather(data, chunk=65_535):
    return reading.gather((data[at : at + chunk] for at in range(0, len(data), chunk)), "test")


def read(data):
    return parse(gather(data).raw)
