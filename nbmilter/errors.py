"""The one kind of failure that an administrator is expected to fix."""


class Error(Exception):
    """Its text names the cause and, where there is one, the fix. It needs no traceback."""
