"""What the place and the marks of one message in a mailbox say about it."""

from typing import NamedTuple, Self

from nbmilter.classifier import example
from nbmilter.errors import LeftOutError
from nbmilter.labels import Label, Verdict
from nbmilter.mail import other_filters, wrappers
from nbmilter.mail.message import Message, parse, parse_headers
from nbmilter.mail.stored import Mail
from nbmilter.mailboxes.folders import Folder
from nbmilter.mailboxes.mailbox import Marks
from nbmilter.store.votes import Reason, Vote

_FOR_SPAM = (Reason.REPORTED, Reason.JUNKED, Reason.RETURNED, Reason.FILED)


class MailboxMessage(NamedTuple):
    source: str
    parsed: Message
    example: example.Example
    verdict: Verdict | None  # ours, if it was ham or spam
    is_overridden: bool  # our verdict came from a list or a rule, and not from the model
    is_flagged: bool  # by any filter
    wrapper: str  # of which kind it is one
    is_unwrapped: bool  # the example is that of the original

    @classmethod
    def of(cls, mail: Mail) -> Self:
        message = parse(mail.raw)
        if mail.wrapper == wrappers.FORWARD and message.stamp:  # from outside, so no user's report
            mail = mail._replace(originals=())
        if len(mail.originals) > 1:
            raise LeftOutError("forwards several messages")
        [found], stamp = example.unwrapped(mail, message), message.stamp
        if mail.wrapper == wrappers.REPORT:  # the daemon may have seen it before it was wrapped
            stamp = stamp or parse_headers(mail.originals[0].raw).stamp
        verdict = stamp.verdict if stamp and stamp.verdict in (Verdict.HAM, Verdict.SPAM) else None
        is_flagged = (
            verdict is Verdict.SPAM
            or mail.wrapper == wrappers.REPORT
            or other_filters.verdict(message) is Label.SPAM
        )
        is_overridden = bool(stamp and stamp.override)
        return cls(
            mail.source,
            message,
            found,
            verdict,
            is_overridden,
            is_flagged,
            mail.wrapper,
            bool(mail.originals),
        )

    @property
    def delivery(self) -> bytes:
        """Spam often comes twice, and the second in the inbox is no rescue of the first."""
        return self.example.copy.digest + self.example.copy.arrived.to_bytes(6)

    def vote(self, user: str, why: Reason, now: int) -> Vote:
        label = Label.SPAM if why in _FOR_SPAM else Label.HAM
        return Vote(user, label, why, self.example.copy, self.example.score, now)


class Sighting(NamedTuple):
    """Where one delivery lies, and what is known of its past and of its user."""

    folder: Folder
    marks: Marks
    voted: Label | None  # what the user last said of this very delivery
    is_new: bool = True  # it was not here at the last look
    is_settled: bool = False
    was_in_junk: bool = False
    has_had_junk: bool = False
    sorts_junk: bool = False
    reads_junk: bool = False


def reason(message: MailboxMessage, sighting: Sighting) -> Reason | None:
    """Why the mailbox votes on this message, if it does."""
    if sighting.folder is Folder.JUNK:
        return _in_junk(message, sighting)
    if sighting.folder is Folder.KEPT:
        return _kept(message, sighting)
    return None  # people delete good and bad mail alike


def is_kept_though_flagged(message: MailboxMessage, sighting: Sighting) -> bool:
    """That teaches nothing, but `report` counts it against the filter that flagged it."""
    is_kept = sighting.folder is Folder.KEPT and sighting.is_settled and sighting.marks.read
    return is_kept and message.is_flagged and bool(message.verdict) and not sighting.marks.junk


def _in_junk(message: MailboxMessage, sighting: Sighting) -> Reason | None:
    if sighting.is_new:
        if message.is_flagged and sighting.voted is Label.HAM:
            return Reason.RETURNED
        if not message.is_flagged or (message.verdict is Verdict.HAM and sighting.marks.read):
            return Reason.REPORTED if message.verdict else Reason.JUNKED
    # If we put it there, an answer shows our mistake. A user who put it there meant it as spam.
    if sighting.marks.answered:
        return Reason.ANSWERED if message.verdict is Verdict.SPAM else None
    # A verdict of ours that nobody has checked would only feed our mistakes back to us.
    is_evidence = sighting.reads_junk or not message.verdict
    if sighting.is_settled and is_evidence and not message.is_overridden:
        return Reason.FILED
    return None


def _kept(message: MailboxMessage, sighting: Sighting) -> Reason | None:
    marks, was_in_junk = sighting.marks, sighting.was_in_junk or sighting.voted is Label.SPAM
    if sighting.is_new and message.verdict is Verdict.SPAM and (was_in_junk or marks.out_of_junk):
        return Reason.RESCUED
    if was_in_junk:  # if it has lain here all along, the one in Junk was a copy
        return Reason.UNJUNKED if sighting.is_new else None
    if message.wrapper == wrappers.FORWARD:  # people forward spam too, to ask about it
        return None
    if marks.answered:
        return Reason.ANSWERED
    # Where nothing files spam, flagged mail lies in the inbox and gets read.
    if sighting.is_settled and marks.read and not (marks.junk or message.is_flagged):
        if sighting.sorts_junk:
            return Reason.KEPT
        return Reason.READ if sighting.has_had_junk else Reason.OPENED
    return None
