"""What people say a message is, and what the filter says it is."""

from enum import StrEnum

ADMINISTRATOR = "(administrator)"  # as a voter. No mailbox has this name.


class Label(StrEnum):
    HAM = "ham"
    SPAM = "spam"


class Verdict(StrEnum):
    HAM = "ham"
    SPAM = "spam"
    UNTRAINED = "untrained"
    ERROR = "error"
