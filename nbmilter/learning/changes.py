"""Finds what has changed in the mailboxes, and turns it into pending votes.

A message is worth opening when it is new and may have been moved, and again when it has settled.
All mailboxes are listed first. If there is more of a kind than a night should open, they take
turns to give their newest, and the rest is passed over for good. Nothing is written here.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from nbmilter.classifier.model import Model
from nbmilter.errors import Error
from nbmilter.labels import Label
from nbmilter.learning import moves, spam_folders
from nbmilter.learning.header_scan import HeaderScan
from nbmilter.learning.mailbox_state import MailboxState
from nbmilter.learning.moves import MailboxMessage, Sighting
from nbmilter.learning.pending import PendingVotes
from nbmilter.learning.policy import SETTLING_SECONDS
from nbmilter.learning.spam_folders import FolderEvidence, is_mostly_spam
from nbmilter.mail.stored import Mail
from nbmilter.mailboxes.batch import Skipped, attempt
from nbmilter.mailboxes.files import TOO_LARGE
from nbmilter.mailboxes.folders import Folder
from nbmilter.mailboxes.mailbox import Entry, Mailbox, folder_key, keys_in
from nbmilter.mailboxes.spool import Move
from nbmilter.store.votes import MERELY_READ, Reason, Vote

SAMPLE = 5000  # messages of each kind that one run opens


class _Kind(Enum):
    LIKELY_REPORT = auto()
    LIKELY_RESCUE = auto()
    SETTLED_IN_JUNK = auto()
    SETTLED_AND_KEPT = auto()
    MERELY_NEW = auto()


class _Candidate(NamedTuple):
    mailbox: Mailbox
    entry: Entry
    is_new: bool
    was_seen: bool  # at the last look, in any folder
    is_settled: bool
    is_undated: bool  # then only its headers can say whether it has settled


class Changes:
    def __init__(
        self,
        pending: PendingVotes,
        states: Mapping[str, bytes],
        last_vote: Callable[[str, bytes], Vote | None],
        header_scan: HeaderScan | None,
    ) -> None:
        """`last_vote` gives the ledger's, for a user and a digest."""
        self.opened = 0
        self.problems: list[str] = []
        self.skipped: Counter[str] = Counter()  # messages that could not be used, by reason
        self.unwrapped: Counter[str] = Counter()
        self.overlooked: set[bytes] = set()  # the keys of flagged mail that was read and kept
        self.spam_folders: list[str] = []
        self.passed_over: Counter[str] = Counter()  # kept mail that gives no ham, by reason
        self.changed_states: dict[str, bytes] = {}
        self._pending, self._states, self._last_vote = pending, states, last_vote
        self._header_scan = header_scan
        self._samples: defaultdict[tuple[Mailbox, str], FolderEvidence] = defaultdict(
            FolderEvidence
        )
        self._now = int(time.time())
        self._queues: dict[_Kind, list[tuple[int, _Candidate]]] = {kind: [] for kind in _Kind}

    def follow(self, move: Move) -> None:
        """Take in a move that Dovecot reported."""
        if isinstance(message := self._open(move.mail), MailboxMessage):
            last = self._last_on(move.user, message)
            sighting = Sighting(move.folder, move.marks, last.label if last else None)
            self._weigh(move.user, message, sighting, message.example.copy.arrived, move.at)

    def scan(self, mailboxes: list[Mailbox]) -> None:
        for mailbox in mailboxes:
            try:
                self._list(mailbox)
            except Error as error:
                self.problems.append(f"{mailbox.address}: {error}")
        chosen = defaultdict(list)
        for queue in self._queues.values():
            for _, candidate in _first_in_turn(queue):
                chosen[candidate.mailbox].append(candidate)
        for mailbox, candidates in chosen.items():
            self._read(mailbox, candidates)

    def judge_folders(self, model: Model | None) -> None:
        """After `scan`, take back the votes from folders that hold mostly spam."""
        doubtful = {vote for sample in self._samples.values() for vote in sample.votes}
        judge = spam_folders.Judge(model, self._pending, doubtful)
        for (mailbox, place), sample in self._samples.items():
            state, name = self._state(mailbox), folder_key(place)
            before = state.tallies.get(name, (0, 0))
            state.tallies[name] = spam, messages = judge.tally(before, sample)
            self.changed_states[mailbox.address] = state.pack()
            if not is_mostly_spam(state.tallies[name]):
                self.overlooked |= sample.overlooked
                for note in sample.rescues:
                    note()
                continue
            self._pending.take_back(sample.votes)
            self.passed_over["in a folder of mostly spam"] += len(sample.votes)
            if not is_mostly_spam(before):
                self.spam_folders.append(
                    f"{mailbox.address}: {place}: {spam} of {messages} are spam"
                )

    def _list(self, mailbox: Mailbox) -> None:
        """Queue what is worth opening, and note everything as dealt with."""
        before = self._state(mailbox)
        if not (entries := mailbox.entries(before.arrivals)):
            return  # it may only be away, so what is known of it stays
        listed = {entry.key for entry in entries} | keys_in(mailbox.unreadable, before.arrivals)
        state = before.carried_over(listed)
        if self._header_scan:
            self._header_scan.look(mailbox, entries, state.scanned)
        state.arrivals |= {e.key: e.arrived for e in entries if e.folder not in SETTLING_SECONDS}
        entries = [entry for entry in entries if entry.folder in SETTLING_SECONDS]
        junk = [entry for entry in entries if entry.folder is Folder.JUNK]
        state.reads_junk |= any(entry.marks.read for entry in junk)
        state.sorts_junk |= state.reads_junk
        state.has_had_junk |= bool(junk)
        state.reconsider()
        # A move keeps a message's arrival time, so that tells which new ones to open first.
        rescuable = {
            *state.left_junk.values(),
            *(state.arrivals.get(key, 0) for key in state.in_junk),
        }
        # Copying a mailbox resets the times of all its files.
        is_undated = not before.arrivals and not any(self._is_old(e, e.arrived) for e in entries)
        found, seen = defaultdict(list), set(before.arrivals.values())
        for entry in (each for each in entries if each.key not in state.refused):
            is_new = entry.key not in state.arrivals
            is_old = is_undated or self._is_old(entry, entry.arrived)
            is_due = entry.key not in state.settled and self._is_due(entry, state, is_old)
            if kind := _kind(entry, is_new, is_due, rescuable):
                found[kind].append(
                    _Candidate(mailbox, entry, is_new, entry.arrived in seen, is_due, is_undated)
                )
                state.settled.update([entry.key] if is_due else ())
            state.arrivals[entry.key] = entry.arrived
        for kind, candidates in found.items():
            self._queue(kind, candidates)
        if state != before:
            self.changed_states[mailbox.address] = state.pack()

    def _is_old(self, entry: Entry, arrived: int) -> bool:
        return 0 < arrived <= self._now - SETTLING_SECONDS[entry.folder]

    def _is_due(self, entry: Entry, state: MailboxState, is_old: bool) -> bool:
        """Whether it has settled in a way that may teach."""
        if entry.folder is Folder.JUNK:
            return is_old and (state.reads_junk or not entry.marks.out_of_junk)
        if entry.marks.answered:
            return True
        if not entry.marks.read:
            self.passed_over["unread"] += 1
        elif not is_old:
            self.passed_over["too new"] += 1
        elif not state.has_had_junk:
            self.passed_over["in a mailbox that does not use Junk"] += 1
        return entry.marks.read and is_old

    def _queue(self, kind: _Kind, candidates: list[_Candidate]) -> None:
        """Among much Junk that a rule has filed, the few reports are likely to have been read."""
        candidates.sort(
            key=lambda c: (c.entry.marks.read, c.entry.arrived, c.entry.name), reverse=True
        )
        self._queues[kind] += enumerate(candidates[:SAMPLE])
        if len(self._queues[kind]) > 4 * SAMPLE:
            self._queues[kind] = _first_in_turn(self._queues[kind])

    def _read(self, mailbox: Mailbox, candidates: list[_Candidate]) -> None:
        """Junk comes first, because what lies there changes what a kept message means."""
        state = self._state(mailbox)
        was_in_junk = state.seen_in_junk()
        waiting = {candidate.entry.key: candidate for candidate in candidates}
        entries = sorted((c.entry for c in candidates), key=lambda entry: entry.place)
        try:
            for folder in (Folder.JUNK, Folder.KEPT):
                in_junk = set(state.in_junk.values())
                own = [entry for entry in entries if entry.folder is folder]
                for candidate, message in self._messages(mailbox, own, waiting, state):
                    sighting = self._sight(candidate, message, state, was_in_junk)
                    if folder is Folder.JUNK:
                        state.in_junk[candidate.entry.key] = message.delivery
                        state.sorts_junk |= not message.is_flagged
                    elif message.delivery in in_junk:  # a copy, to Junk or from it, is no move
                        if message.is_flagged:
                            state.copies[candidate.entry.key] = message.delivery
                        continue
                    name = mailbox.unknown_folders.get(candidate.entry.place)
                    sample = self._samples[mailbox, name] if name else None
                    self._weigh(
                        mailbox.user, message, sighting, candidate.entry.arrived, sample=sample
                    )
        except Error as error:
            self.problems.append(f"{mailbox.address}: {error}")
        if mailbox.address not in self._states:  # all that has settled was judged just now
            state.settled_under = state.habits
        for key, candidate in waiting.items():  # they could not be read, and are tried again
            state.settled.discard(key)
            if candidate.is_new:
                del state.arrivals[key]
        self.changed_states[mailbox.address] = state.pack()

    def _messages(
        self,
        mailbox: Mailbox,
        entries: list[Entry],
        waiting: dict[int, _Candidate],
        state: MailboxState,
    ) -> Iterator[tuple[_Candidate, MailboxMessage]]:
        """Those that are still there and can be used. Each that was read leaves `waiting`."""
        unreadable = defaultdict(list)
        for entry, mail in mailbox.read(entries) if entries else ():
            if candidate := waiting.pop(entry.key, None):
                if isinstance(message := self._open(mail), MailboxMessage):
                    yield candidate, message
                    continue
                state.refused.add(entry.key)
                if message.is_a_fault and not message.reason.startswith(
                    ("empty", "not mail", TOO_LARGE)
                ):
                    unreadable[message.reason].append(message.source)
        for reason, (first, *rest) in unreadable.items():
            others = f" and {len(rest)} more" if rest else ""
            self.problems.append(f"{mailbox.address}: {first}{others}: {reason}")

    def _sight(
        self,
        candidate: _Candidate,
        message: MailboxMessage,
        state: MailboxState,
        was_in_junk: set[bytes],
    ) -> Sighting:
        mailbox, entry, is_new, was_seen, is_settled, is_undated = candidate
        is_old = not message.verdict and self._is_old(entry, message.example.copy.arrived)
        if is_undated and not is_old:
            is_settled = False
            state.settled.discard(entry.key)
        last, was_there = self._last_on(mailbox.user, message), message.delivery in was_in_junk
        if entry.folder is Folder.JUNK and last and last.is_move and not was_seen:
            is_new = False  # the spool or a report has told its story, which may end in a copy
        voted = last.label if last else None
        return Sighting(
            entry.folder, entry.marks, voted, is_new, is_settled, was_there, *state.habits
        )

    def _open(self, mail: Mail | Skipped) -> MailboxMessage | Skipped:
        self.opened += 1
        message = mail if isinstance(mail, Skipped) else attempt(MailboxMessage.of, mail)
        if isinstance(message, Skipped):
            self.skipped[message.reason] += 1
        elif message.wrapper and message.is_unwrapped:
            self.unwrapped[message.wrapper] += 1
        return message

    def _last_on(self, user: str, message: MailboxMessage) -> Vote | None:
        """The user's last vote on this very delivery."""
        copy = message.example.copy
        last = self._pending.get(user, copy.digest) or self._last_vote(user, copy.digest)
        return last if last and last.copy.arrived == copy.arrived else None

    def _weigh(
        self,
        user: str,
        message: MailboxMessage,
        sighting: Sighting,
        arrived: int,
        at: float = 0,
        sample: FolderEvidence | None = None,
    ) -> None:
        """`at` is the time of a move, if that is known. `sample` is that of a doubtful folder."""
        why = moves.reason(message, sighting)
        if sample and not why and message.is_flagged and sighting.voted is not Label.HAM:
            sample.flagged += 1
        if not why:
            if moves.is_kept_though_flagged(message, sighting):
                (sample.overlooked if sample else self.overlooked).add(message.example.copy.key)
            return
        vote = message.vote(user, why, self._now)
        self._pending.add(vote, message.example, message.source)
        if sample:
            sample.votes.append(vote)
            sample.settled += [vote] if why in (Reason.KEPT, *MERELY_READ) else []
        # The spool brings a move first, and the mailbox then shows it again.
        if self._header_scan and vote.is_move and sighting.voted is not vote.label:
            note = partial(
                self._header_scan.note_move, user, message.parsed, vote.label, arrived, at
            )
            if sample:
                sample.rescues.append(note)
            else:
                note()

    def _state(self, mailbox: Mailbox) -> MailboxState:
        address = mailbox.address
        return MailboxState.unpack(self.changed_states.get(address) or self._states.get(address))


def _kind(entry: Entry, is_new: bool, is_due: bool, rescuable: set[int]) -> _Kind | None:
    """`rescuable` holds the arrival times of all that has been seen in Junk."""
    if entry.folder is Folder.JUNK:
        if is_new and not entry.marks.out_of_junk:
            return _Kind.LIKELY_REPORT
        return _Kind.SETTLED_IN_JUNK if is_due else _Kind.MERELY_NEW if is_new else None
    if is_new and (entry.marks.out_of_junk or entry.arrived in rescuable):
        return _Kind.LIKELY_RESCUE
    if is_due:
        return _Kind.SETTLED_AND_KEPT
    return _Kind.MERELY_NEW if is_new and rescuable else None


def _first_in_turn(queue: list[tuple[int, _Candidate]]) -> list[tuple[int, _Candidate]]:
    return sorted(queue, key=lambda each: (each[0], -each[1].entry.arrived))[:SAMPLE]
