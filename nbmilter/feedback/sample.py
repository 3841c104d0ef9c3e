"""Learning from mail that nobody moved: all of it to bootstrap, and ham to keep the balance.

Mailboxes take turns to give their newest mail, so that no one of them fills the sample. A
message is opened for a sample once.
"""

from collections import defaultdict
from collections.abc import Mapping
from operator import attrgetter
from typing import NamedTuple

from nbmilter.errors import Error
from nbmilter.feedback import rule
from nbmilter.feedback.folders import Folder
from nbmilter.feedback.mailbox import Entry, Mailbox
from nbmilter.feedback.opened import Opened
from nbmilter.feedback.survey import Survey
from nbmilter.labels import Label
from nbmilter.votes import Reason

SETTLED_SECONDS = 3 * 86400  # by then a user has junked what they were going to
LONG_KEPT_SECONDS = 21 * 86400
MAX_CANDIDATES = 100_000  # of each label, which bounds the memory


class _Candidate(NamedTuple):
    turn: int
    mailbox: Mailbox
    entry: Entry


class Sample:
    def __init__(self, survey: Survey, *, afresh: bool = False) -> None:
        """`afresh` takes mail that an earlier sample has had too."""
        self._survey, self._afresh = survey, afresh
        self._bootstrapping = survey.summary.bootstrapping
        self._candidates: dict[Label, list[_Candidate]] = {label: [] for label in Label}
        self._distinct_spam: set[bytes] = set()

    def offer(self, mailbox: Mailbox, entries: list[Entry]) -> None:
        memory = self._survey.memory(mailbox)
        # A POP3 download marks spam as read too, and such a user never sees Junk.
        uses_junk = memory.sorts_junk or (
            self._bootstrapping
            and any(e.folder is Folder.JUNK and not e.marks.out_of_junk for e in entries)
        )
        if not self._afresh:
            entries = [entry for entry in entries if entry.key not in memory.sampled]
        age = SETTLED_SECONDS if self._bootstrapping else LONG_KEPT_SECONDS
        settled = self._survey.now - age if uses_junk else 0
        ham = [
            entry
            for entry in entries
            if entry.folder is Folder.KEPT and not entry.marks.junk
            if (entry.marks.read and entry.arrived <= settled)
            or (entry.marks.answered and self._bootstrapping)
        ]
        self._add(Label.HAM, mailbox, ham)
        if self._bootstrapping:
            junk = [entry for entry in entries if entry.key in memory.in_junk]
            self._distinct_spam |= {memory.in_junk[entry.key][:16] for entry in junk}
            self._add(Label.SPAM, mailbox, junk)

    def bootstrap(self, held: Mapping[Label, int], least: int, most: int) -> None:
        """Fill each label up to `most` lessons, but past `least` no further than the other."""
        spam = held[Label.SPAM] + len(self._distinct_spam)
        ham = held[Label.HAM]
        ham += self.take(Label.HAM, min(max(spam, least), most) - ham)
        self.take(Label.SPAM, min(max(ham, least), most) - held[Label.SPAM])

    def take(self, label: Label, wanted: int) -> int:
        """Vote on up to `wanted` different messages, and return how many."""
        taken: set[bytes] = set()
        queue = self._in_turn(label) if wanted > 0 else []
        while queue and (needed := wanted - len(taken)) > 0:
            by_mailbox = defaultdict(list)
            for _, mailbox, entry in queue[:needed]:
                by_mailbox[mailbox].append(entry)
            del queue[:needed]
            for mailbox, entries in by_mailbox.items():
                try:
                    taken |= self._read(mailbox, sorted(entries, key=attrgetter("place")))
                except Error as error:
                    self._survey.summary.problems.append(f"{mailbox.address}: {error}")
                    queue = [each for each in queue if each.mailbox is not mailbox]
        return len(taken)

    def _add(self, label: Label, mailbox: Mailbox, entries: list[Entry]) -> None:
        entries.sort(key=attrgetter("arrived", "name"), reverse=True)
        self._candidates[label] += [_Candidate(turn, mailbox, e) for turn, e in enumerate(entries)]
        if len(self._candidates[label]) > 2 * MAX_CANDIDATES:
            self._candidates[label] = self._in_turn(label)

    def _in_turn(self, label: Label) -> list[_Candidate]:
        order = sorted(self._candidates[label], key=lambda each: (each.turn, -each.entry.arrived))
        return order[:MAX_CANDIDATES]

    def _read(self, mailbox: Mailbox, entries: list[Entry]) -> set[bytes]:
        memory, taken = self._survey.memory(mailbox), set()
        memory.sampled |= {entry.key for entry in entries}
        junked = memory.seen_in_junk()
        for entry, opened in self._survey.open(mailbox, entries, memory):
            if not (why := self._reason(entry, opened, junked)):
                continue
            # A sample never overrules what the user has said, or what was taken back.
            earlier = self._survey.ballots.last_vote(mailbox.user, opened.digest)
            if self._afresh if earlier else self._survey.vote(mailbox.user, opened, why):
                taken.add(opened.digest)
        self._survey.remember(mailbox, memory)
        return taken

    def _reason(self, entry: Entry, opened: Opened, junked: set[bytes]) -> Reason | None:
        why = rule.reason(rule.Sighting(entry.folder, opened.verdict, entry.marks))
        if entry.folder is Folder.JUNK:
            return why or Reason.FILED
        if opened.delivery in junked:
            return None
        if why and self._bootstrapping:
            return why
        return None if opened.is_flagged else Reason.KEPT
