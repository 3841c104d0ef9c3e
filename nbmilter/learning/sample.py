"""Learning from mail that nobody moved: all of it to bootstrap, and ham to keep the balance.

Mailboxes take turns to give their newest mail, so that no one of them fills the sample. A
message is opened for a sample once.
"""

from collections import defaultdict
from collections.abc import Mapping
from enum import Enum, auto
from operator import attrgetter
from typing import NamedTuple

from nbmilter.errors import Error
from nbmilter.labels import ADMINISTRATOR, Label
from nbmilter.learning import rule
from nbmilter.learning.memory import Memory
from nbmilter.learning.mode import Mode
from nbmilter.learning.opened import Opened, digest_in
from nbmilter.learning.survey import Survey
from nbmilter.mailboxes.folders import Folder
from nbmilter.mailboxes.mailbox import Entry, Mailbox
from nbmilter.store.votes import Reason, VoteState

SETTLED_SECONDS = 3 * 86400  # by then a user has junked what they were going to
LONG_KEPT_SECONDS = 21 * 86400
MAX_CANDIDATES = 100_000  # in each pool, which bounds the memory


class _Pool(Enum):
    JUNK = auto()
    KEPT = auto()
    UNSORTED = auto()  # from a user who may never look at Junk


class _Candidate(NamedTuple):
    turn: int
    mailbox: Mailbox
    entry: Entry


class Sample:
    def __init__(self, survey: Survey, voter_horizons: Mapping[str, int]) -> None:
        """Only `Mode.AFRESH` takes mail from before a user's horizon, or from an earlier sample."""
        self._survey, self._mode, self._voter_horizons = survey, survey.mode, voter_horizons
        age = SETTLED_SECONDS if self._mode.bootstraps else LONG_KEPT_SECONDS
        self._settled = survey.now - age
        self._passed_over = survey.summary.passed_over
        self._candidates: dict[_Pool, list[_Candidate]] = {pool: [] for pool in _Pool}
        self._distinct_spam: set[bytes] = set()

    def offer(self, mailbox: Mailbox, entries: list[Entry]) -> None:
        memory = self._survey.memory(mailbox)
        others_junk = any(e.folder is Folder.JUNK and not e.marks.out_of_junk for e in entries)
        if self._mode is not Mode.AFRESH:
            horizon = self._voter_horizons.get(mailbox.user, 0)
            if withdrawn := sum(entry.arrived <= horizon for entry in entries):
                self._passed_over["from before a rollback or forget"] += withdrawn
            entries = [e for e in entries if e.arrived > horizon and e.key not in memory.sampled]
        kept = [e for e in entries if e.folder is Folder.KEPT and not e.marks.junk]
        if self._mode.bootstraps:
            self._offer_kept(mailbox, kept, memory, others_junk)
            self._offer_junk(mailbox, entries, memory)
        elif memory.sorts_junk:  # a POP3 download marks spam as read too
            settled = [e for e in kept if e.marks.read and e.arrived <= self._settled]
            self._add(_Pool.KEPT, mailbox, settled)

    def top_up(self, wanted: int) -> None:
        self._take(_Pool.KEPT, wanted)

    def bootstrap(self, held: Mapping[Label, int], *, needed: int, least: int, most: int) -> None:
        """Fill each label up to `most` lessons, but past `least` no further than the other.

        Users who may not sort their Junk give ham only if there is less than `needed` without.
        """
        ham = held[Label.HAM]
        wanted = min(max(held[Label.SPAM] + len(self._distinct_spam), least), most)
        ham += self._take(_Pool.KEPT, wanted - ham)
        if ham < needed:
            ham += self._take(_Pool.UNSORTED, wanted - ham)
        self._take(_Pool.JUNK, min(max(ham, least), most) - held[Label.SPAM])

    def _offer_kept(
        self, mailbox: Mailbox, entries: list[Entry], memory: Memory, others_junk: bool
    ) -> None:
        """`others_junk` is Junk that our rule did not file, so that a person may have."""
        pools = defaultdict(list)
        # Copying a mailbox resets its files' times, and then only the messages tell their age.
        is_copy = all(entry.arrived > self._settled for entry in entries)
        for entry in entries:
            if entry.marks.answered:
                pools[_Pool.KEPT].append(entry)
            elif not entry.marks.read:
                self._passed_over["unread"] += 1
            elif entry.arrived > self._settled and not is_copy:
                self._passed_over["under three days old"] += 1
            elif memory.sorts_junk or others_junk:
                pools[_Pool.KEPT if memory.sorts_junk else _Pool.UNSORTED].append(entry)
            else:
                self._passed_over["in a mailbox that does not use Junk"] += 1
        for pool, chosen in pools.items():
            self._add(pool, mailbox, chosen)

    def _offer_junk(self, mailbox: Mailbox, entries: list[Entry], memory: Memory) -> None:
        digests = {key: digest_in(delivery) for key, delivery in memory.in_junk.items()}
        junk = [
            entry
            for entry in entries
            if entry.key in digests
            if self._may_vote(mailbox.user, digests[entry.key], Label.SPAM)
            or self._counts_again(mailbox.user, digests[entry.key], Label.SPAM)
        ]
        self._distinct_spam |= {digests[entry.key] for entry in junk}
        self._add(_Pool.JUNK, mailbox, junk)

    def _take(self, pool: _Pool, wanted: int) -> int:
        """Vote on up to `wanted` different messages, and return how many."""
        taken: set[bytes] = set()
        queue = self._in_turn(pool) if wanted > 0 else []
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

    def _add(self, pool: _Pool, mailbox: Mailbox, entries: list[Entry]) -> None:
        entries.sort(key=attrgetter("arrived", "name"), reverse=True)
        self._candidates[pool] += [_Candidate(turn, mailbox, e) for turn, e in enumerate(entries)]
        if len(self._candidates[pool]) > 2 * MAX_CANDIDATES:
            self._candidates[pool] = self._in_turn(pool)

    def _in_turn(self, pool: _Pool) -> list[_Candidate]:
        order = sorted(self._candidates[pool], key=lambda each: (each.turn, -each.entry.arrived))
        return order[:MAX_CANDIDATES]

    def _read(self, mailbox: Mailbox, entries: list[Entry]) -> set[bytes]:
        memory, taken, too_new = self._survey.memory(mailbox), set(), set()
        junked = memory.seen_in_junk()
        for entry, opened in self._survey.open(mailbox, entries, memory):
            if self._is_too_new(entry, opened):
                self._passed_over["under three days old"] += 1
                too_new.add(entry.key)
            elif (why := self._reason(entry, opened, junked)) and self._vote(mailbox, opened, why):
                taken.add(opened.digest)
        memory.sampled |= {e.key for e in entries if e.place not in mailbox.unreadable} - too_new
        self._survey.remember(mailbox, memory)
        return taken

    def _is_too_new(self, entry: Entry, opened: Opened) -> bool:
        if entry.folder is Folder.JUNK or entry.marks.answered:
            return False
        return min(entry.arrived, opened.delivered or entry.arrived) > self._settled

    def _vote(self, mailbox: Mailbox, opened: Opened, why: Reason) -> bool:
        """Whether the message now counts towards the sample."""
        user, label = mailbox.user, rule.label(why)
        if self._may_vote(user, opened.digest, label):
            return self._survey.vote(user, opened, why, vouched=self._mode.bootstraps)
        return self._counts_again(user, opened.digest, label)

    def _may_vote(self, user: str, digest: bytes, label: Label) -> bool:
        """A sample never overrules what somebody has said, or what was taken back or refused."""
        ballots = self._survey.ballots
        taught = ballots.last_vote(ADMINISTRATOR, digest)
        if taught and taught.state is VoteState.ACTIVE:
            return False
        if not (earlier := ballots.last_vote(user, digest)):
            return True
        is_held = earlier.state is VoteState.HELD and not ballots.was_refused(user)
        is_waiting = is_held or ballots.is_pending(user, digest)
        return self._mode.bootstraps and earlier.label is label and is_waiting

    def _counts_again(self, user: str, digest: bytes, label: Label) -> bool:
        """Starting afresh, what has been learned already is part of the sample."""
        if self._mode is not Mode.AFRESH:
            return False
        votes = [self._survey.ballots.last_vote(voter, digest) for voter in (user, ADMINISTRATOR)]
        return any(v and v.label is label and v.state is VoteState.ACTIVE for v in votes)

    def _reason(self, entry: Entry, opened: Opened, junked: set[bytes]) -> Reason | None:
        why = rule.reason(rule.Sighting(entry.folder, opened.verdict, entry.marks))
        if entry.folder is Folder.JUNK:
            return why or Reason.FILED
        if opened.delivery in junked:
            return None
        if why and self._mode.bootstraps:
            return why
        return None if opened.is_flagged else Reason.KEPT
