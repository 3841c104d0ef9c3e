"""Text from mail and file names stays text: it cannot move a cursor or start a line."""


def plain(text: str) -> str:
    """Control characters are spelt out."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
