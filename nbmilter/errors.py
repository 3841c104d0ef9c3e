"""The failures that an administrator is expected to fix."""


class Error(Exception):
    """Its text names the cause and, where there is one, the fix. It needs no traceback."""


class UnreadableError(Error):
    """Its text is the reason alone, so that files can be counted by it."""


class LeftOutError(UnreadableError):
    """Nothing is wrong with this message, but it must teach nothing."""
