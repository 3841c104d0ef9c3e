"""What people say a message is, and what the filter says it is."""

from enum import StrEnum

ADMINISTRATOR = "(administrator)"  # as a voter. No mailbox has this name.


class Label(StrEnum):
    HAM = "ham"
    SPAM = "spam"

    @property
    def other(self) -> "Label":
        return Label.HAM if self is Label.SPAM else Label.SPAM

    @property
    def sign(self) -> int:
        """Of a margin that leans towards it."""
        return 1 if self is Label.SPAM else -1


class Verdict(StrEnum):
    HAM = "ham"
    SPAM = "spam"
    UNTRAINED = "untrained"
    ERROR = "error"


class Rule(StrEnum):
    """What can come before the model. filter/steps.py has their order."""

    ALLOW = "allow"
    BLOCK = "block"
    GTUBE = "gtube"
    JUNKED = "junked"
    CORRESPONDENT = "correspondent"
    REPLY = "reply"
    UNPROVEN_CORRESPONDENT = "unproven_correspondent"
    UNPROVEN_REPLY = "unproven_reply"
