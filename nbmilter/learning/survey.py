"""Goes through the spool and the mailboxes, opens what is new, and puts it to the rule.

It changes nothing: the ballots and the memories wait here for the run to record them together.
"""

from collections.abc import Iterator, Mapping, Sequence

from nbmilter.errors import UnreadableError
from nbmilter.learning import rule
from nbmilter.learning.ballots import Ballots
from nbmilter.learning.memory import Memory
from nbmilter.learning.mode import Mode
from nbmilter.learning.opened import Opened
from nbmilter.learning.summary import Summary
from nbmilter.mailboxes.batch import Skipped, attempt
from nbmilter.mailboxes.files import TOO_LARGE
from nbmilter.mailboxes.folders import Folder
from nbmilter.mailboxes.mailbox import Entry, Mailbox, keys_in
from nbmilter.mailboxes.spool import Move
from nbmilter.store.votes import Reason

_NOT_WORTH_REPORTING = ("empty", TOO_LARGE)


class Survey:
    def __init__(
        self,
        ballots: Ballots,
        memories: Mapping[str, bytes],
        horizons: Mapping[Folder, int],
        summary: Summary,
        mode: Mode,
        now: int,
    ) -> None:
        self.ballots, self.summary, self.mode, self.now = ballots, summary, mode, now
        self.changed_memories: dict[str, bytes] = {}
        self._memories, self._horizons = memories, horizons

    def follow(self, move: Move) -> None:
        """Take in a move that Dovecot reported."""
        self.summary.opened += 1
        if isinstance(opened := attempt(Opened.of, move.mail), Skipped):
            self.summary.skipped[opened.reason] += 1
            return
        voted = self.ballots.voted(move.user, opened)
        if why := rule.reason(rule.Sighting(move.folder, opened.verdict, move.marks, voted)):
            self.vote(move.user, opened, why)

    def visit(self, mailbox: Mailbox) -> list[Entry]:
        """Take in what has changed in a mailbox. Return its entries within the horizon."""
        before = self.memory(mailbox)
        if not (entries := mailbox.entries(before.arrivals)):
            return []  # it may only be away, so what is known of it stays
        listed = {entry.key for entry in entries} | keys_in(mailbox.unreadable, before.arrivals)
        after = before.carried_over(listed, self.now)
        current = [entry for entry in entries if entry.arrived > self._horizons[entry.folder]]
        new = [entry for entry in current if entry.key not in after.arrivals]
        junk = [entry for entry in new if entry.folder is Folder.JUNK]
        kept = [entry for entry in new if entry.folder is Folder.KEPT]
        if kept and not before.seen_in_junk() and not self.ballots.may_have_junked(mailbox.user):
            # Nothing can have come out of Junk, so only a mark can make a lesson.
            kept = [entry for entry in kept if entry.marks.out_of_junk or entry.marks.answered]
        unread = {entry.key for entry in (*junk, *kept)}
        after.arrivals |= {e.key: e.arrived for e in entries if e.key not in unread}
        self._read_junk(mailbox, junk, before, after)
        self._read_kept(mailbox, kept, before, after)
        after.sorts_junk |= any(e.marks.read for e in current if e.folder is Folder.JUNK)
        if after != before:
            self.remember(mailbox, after)
        return current

    def memory(self, mailbox: Mailbox) -> Memory:
        address = mailbox.address
        return Memory.unpack(self.changed_memories.get(address) or self._memories.get(address))

    def remember(self, mailbox: Mailbox, memory: Memory) -> None:
        self.changed_memories[mailbox.address] = memory.pack()

    def open(
        self, mailbox: Mailbox, entries: Sequence[Entry], memory: Memory
    ) -> Iterator[tuple[Entry, Opened]]:
        """Those that are still there and can be read. `memory` notes each as dealt with."""
        unreadable: dict[str, list[str]] = {}
        for entry, mail in mailbox.read(entries) if entries else ():
            self.summary.opened += 1
            memory.arrivals[entry.key] = entry.arrived
            opened = mail if isinstance(mail, Skipped) else attempt(Opened.of, mail)
            if isinstance(opened, Skipped):
                unreadable.setdefault(opened.reason, []).append(opened.source)
            else:
                yield entry, opened
        for reason, (first, *rest) in unreadable.items():
            self.summary.skipped[reason] += 1 + len(rest)
            if reason not in _NOT_WORTH_REPORTING:
                others = f" and {len(rest)} more" if rest else ""
                self.summary.problems.append(f"{mailbox.address}: {first}{others}: {reason}")

    def vote(self, user: str, opened: Opened, why: Reason, *, vouched: bool = False) -> bool:
        try:
            self.ballots.add(user, opened, why, vouched=vouched)
        except UnreadableError as reason:
            self.summary.skipped[str(reason)] += 1
            return False
        return True

    def _read_junk(
        self, mailbox: Mailbox, entries: Sequence[Entry], before: Memory, after: Memory
    ) -> None:
        unmoved = set(before.in_junk.values())  # renamed or renumbered, at most
        for entry, opened in self.open(mailbox, entries, after):
            after.in_junk[entry.key] = opened.delivery
            after.sorts_junk |= not opened.is_flagged
            if opened.delivery not in unmoved:
                self._weigh(mailbox.user, opened, self._sighting(mailbox.user, entry, opened))

    def _read_kept(
        self, mailbox: Mailbox, entries: Sequence[Entry], before: Memory, after: Memory
    ) -> None:
        if not entries:
            return
        earlier, still = before.seen_in_junk(), set(after.in_junk.values())
        for entry, opened in self.open(mailbox, entries, after):
            sighting = self._sighting(mailbox.user, entry, opened)
            sighting = sighting._replace(was_in_junk=opened.delivery in earlier)
            is_copy = opened.delivery in still
            if is_copy and rule.reason(sighting) is Reason.RESCUED:
                after.copies[entry.key] = opened.delivery
            self._weigh(mailbox.user, opened, sighting._replace(copy_in_junk=is_copy))

    def _sighting(self, user: str, entry: Entry, opened: Opened) -> rule.Sighting:
        voted = self.ballots.voted(user, opened)
        return rule.Sighting(entry.folder, opened.verdict, entry.marks, voted)

    def _weigh(self, user: str, opened: Opened, sighting: rule.Sighting) -> None:
        why = rule.reason(sighting)
        if why and (sighting.voted or not self._is_left_to_the_sample(why)):
            self.vote(user, opened, why)

    def _is_left_to_the_sample(self, why: Reason) -> bool:
        """While bootstrapping there may be years of these, so the sample chooses among them."""
        return self.mode.bootstraps and why in (Reason.REPORTED, Reason.JUNKED, Reason.ANSWERED)
