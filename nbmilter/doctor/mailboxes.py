"""The mailboxes, read as `retrain` reads them: are they open to us, and is spam filed in Junk?"""

import heapq
from collections.abc import Sequence

from nbmilter.config.settings import Settings
from nbmilter.doctor import other_filters
from nbmilter.doctor.finding import Check, Finding, Findings
from nbmilter.errors import Error
from nbmilter.labels import Verdict
from nbmilter.mail.message import Message, parse
from nbmilter.mail.stored import Mail
from nbmilter.mailboxes import sources
from nbmilter.mailboxes.batch import Skipped
from nbmilter.mailboxes.folders import Folder
from nbmilter.mailboxes.mailbox import Entry, Mailbox

MAILBOXES, JUNK, FILING = Check("mailboxes"), Check("junk"), Check("filing")
NEWEST = 200  # messages are opened, over all the mailboxes
PROBLEMS_SHOWN = 3

_INSTALL_RULE = (
    "Run `nbmilter setup` to install Dovecot's rule, and deliver through Dovecot's LMTP or LDA. "
    "This passes once the next spam has been filed."
)


def examine(settings: Settings) -> Findings:
    if not (settings.retrain.maildirs or settings.retrain.imap):
        fix = "If the mailboxes are on this host, set `retrain.maildirs` or `retrain.imap`."
        yield MAILBOXES.warning("none are configured, so users' moves may teach nothing", fix)
        return
    mailboxes, problems = sources.mailboxes(settings.retrain)
    newest = _read_newest(mailboxes, problems)
    problems += sources.unreadable_folders(mailboxes)
    if problems:
        more = f"; and {len(problems) - PROBLEMS_SHOWN} more" * (len(problems) > PROBLEMS_SHOWN)
        fix = (
            "Check `retrain.maildirs` and `retrain.imap`, as root. "
            "A user has no Maildir until their first mail has come."
        )
        yield MAILBOXES.failed("; ".join(problems[:PROBLEMS_SHOWN]) + more, fix)
    else:
        yield MAILBOXES.ok(f"{len(mailboxes)} can be read")
    if lacking := [mailbox.address for mailbox in mailboxes if mailbox.lacks_keywords]:
        yield MAILBOXES.warning(
            f"{lacking[0]} has keywords and no dovecot-keywords file, so rescues may be missed",
            "If Dovecot's mail_location has CONTROL=, end the pattern with the same :CONTROL=PATH.",
        )
    if mailboxes:
        yield _junk(mailboxes)
        stamped = [(entry, message) for entry, message in newest if message.stamp]
        yield _filing(stamped, settings)
        yield other_filters.in_mail([message for _, message in stamped], settings)


def _read_newest(mailboxes: Sequence[Mailbox], problems: list[str]) -> list[tuple[Entry, Message]]:
    """Newest first. Whatever cannot be read is added to `problems`."""
    chosen: list[tuple[Mailbox, Entry]] = []
    for mailbox in mailboxes:
        try:
            chosen += [(mailbox, entry) for entry in mailbox.entries({})]
        except Error as error:
            problems.append(f"{mailbox.address}: {error}")
        chosen = heapq.nlargest(NEWEST, chosen, lambda pair: pair[1].arrived)
    read: list[tuple[Entry, Mail | Skipped]] = []
    for mailbox in dict.fromkeys(mailbox for mailbox, _ in chosen):
        try:
            read += mailbox.read([entry for owner, entry in chosen if owner is mailbox])
        except Error as error:
            problems.append(f"{mailbox.address}: {error}")
    messages = [(entry, parse(mail.raw)) for entry, mail in read if not isinstance(mail, Skipped)]
    if not messages:  # one odd file is no problem, but an encrypted store is
        problems += {mail.reason for _, mail in read if isinstance(mail, Skipped)}
    return sorted(messages, key=lambda pair: -pair[0].arrived)


def _junk(mailboxes: Sequence[Mailbox]) -> Finding:
    if found := sum(mailbox.has_junk for mailbox in mailboxes):
        return JUNK.ok(f"{found} of {len(mailboxes)} mailboxes have a Junk folder")
    fix = (
        "The filing rule creates it with the first spam. "
        "If it exists under an unusual name, put that in `retrain.folders.junk`."
    )
    return JUNK.warning("no mailbox has a Junk folder", fix)


def _filing(stamped: Sequence[tuple[Entry, Message]], settings: Settings) -> Finding:
    """The newest spam decides, so that what came before a fix is not held against it."""
    if settings.mode == "observe":
        return FILING.skipped("nothing is flagged in `mode: observe`")
    flagged = [
        entry
        for entry, message in stamped
        if message.stamp and message.stamp.verdict is Verdict.SPAM
    ]
    if not flagged:
        return FILING.skipped("none of the newest mail was flagged")
    latest = [entry for entry in flagged if entry.arrived == flagged[0].arrived]
    if any(entry.marks.out_of_junk for entry in latest):
        return FILING.ok("the newest spam was filed in Junk")
    if any(entry.folder is Folder.JUNK for entry in latest):
        text = "spam is filed without our keyword, so a rescue before the next retrain is missed"
        return FILING.warning(text, _INSTALL_RULE)
    return FILING.failed("the newest spam was left outside Junk", _INSTALL_RULE)
