"""What a user's filing of a message teaches.

Only a move away from where the filter put a message is a lesson. Learning the filter's own
filing would feed its mistakes back to it.
"""

from typing import NamedTuple

from nbmilter.labels import Label, Verdict
from nbmilter.mailboxes.folders import Folder
from nbmilter.mailboxes.mailbox import Marks
from nbmilter.store.votes import Reason

_FOR_SPAM = (Reason.REPORTED, Reason.JUNKED, Reason.RETURNED, Reason.FILED)


class Sighting(NamedTuple):
    """One delivery of a message to one user, and what is known of its past."""

    folder: Folder
    verdict: Verdict | None
    marks: Marks
    voted: Label | None = None
    was_in_junk: bool = False
    copy_in_junk: bool = False


def reason(sighting: Sighting) -> Reason | None:
    """Why the mailbox votes on this message, if it does."""
    left_junk = sighting.was_in_junk or sighting.voted is Label.SPAM
    match sighting.folder, sighting.verdict:
        case Folder.JUNK, Verdict.SPAM:
            return Reason.RETURNED if sighting.voted is Label.HAM else None
        case Folder.JUNK, Verdict.HAM:
            return Reason.REPORTED
        case Folder.JUNK, _:
            return Reason.JUNKED
        case Folder.KEPT, _ if sighting.copy_in_junk:
            return None  # a copy, to Junk or from it, is no move
        case Folder.KEPT, Verdict.SPAM:
            # Being read is no evidence: with no filing rule, flagged mail is left in the inbox.
            return Reason.RESCUED if left_junk or sighting.marks.out_of_junk else None
        case Folder.KEPT, _ if left_junk:
            return Reason.UNJUNKED
        case Folder.KEPT, _ if sighting.marks.answered:
            return Reason.ANSWERED
    return None  # people delete good and bad mail alike


def label(why: Reason) -> Label:
    return Label.SPAM if why in _FOR_SPAM else Label.HAM
