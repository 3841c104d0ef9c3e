"""What the site learns from, and whose word counts. This is the whole policy.

The ledger holds votes: who said that which message is ham or spam, and why. A vote is a fact, and
nothing is decided when it is cast. `select` works out the lessons from all the votes, afresh each
time, and the model is fitted to those. So the order of commands does not matter, no lesson is lost
because time has passed, and whatever the administrator does can be undone.

Where votes come from. The administrator votes with `learn`. A user votes by a move, which takes
a message from where the filter put it into Junk or out of it. Mail that nobody moved votes too,
once it has settled: it was answered, or read and kept for 30 hours, or left for two days in the
Junk of somebody who looks there. Most of a site's mail is of this kind, and without it the model
would know only its own mistakes. moves.py reads these signs, and changes.py finds them. At a site
without mailboxes, reported.py takes votes from forwards, answers and spam traps.

Each voter has one say on a message, which is their last vote that has not been withdrawn. Settled
mail never replaces a move.

A preference is no report. People junk newsletters that they once asked for and that their
colleagues still read. When the site keeps a sender's mail, a user's vote against it teaches
nothing and is not held against them.

Being read proves little in a mailbox that nobody sorts: a POP3 download marks spam as read, and a
spam trap holds nothing else. Such mail counts only if its sender keeps coming back and few users
junk them, which is seldom true of a spammer. In a mailbox that has never had Junk it teaches
nothing even then, and only shows that the site keeps the sender.

No user can do much harm. Whoever has a mailbox can upload anything, with any date, flag or header,
so we trust none of those and judge a user's votes by what the other users have taught. If many of
them look just like the opposite label, they are held: all of that user's settled mail of the label,
or all but a few of their moves. Nobody has to attend to this, and it ends when the votes no longer
look wrong. harm.py does the judging. A user who is the only voter has nobody to be judged by.

A message is one lesson, however many got it. The administrator decides its label, unless users
have moved it since: an inbox that was taught as ham often holds some spam. Otherwise the votes are
counted, a move or an answer five times, and a tie teaches nothing. Copies that were left in Junk
do not count against a rescue, since they may never have been opened.

The model holds `keep.at_most` lessons of each label. Past that, voters take turns to give their
lessons, so a flood displaces only its own author's. Each gives mostly new mail but some old, which
keeps the sender who writes once a quarter.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from nbmilter.classifier.calibration import SPAM_SCORE
from nbmilter.classifier.fit import Lesson, Reader
from nbmilter.labels import ADMINISTRATOR, Label
from nbmilter.learning.harm import HarmCheck
from nbmilter.mailboxes.folders import Folder
from nbmilter.store.votes import MERELY_READ, MOVES, Reason, Vote

DAY = 86400
# Kept mail settles soon, because until it has, a colleague's preference passes for a report.
SETTLING_SECONDS = {Folder.KEPT: 30 * 3600, Folder.JUNK: 2 * DAY}

_KEPT_SENDER = 2  # messages
_REGULAR_SENDER = 3  # messages, for each user who junks the sender
_DELIBERATE = 5  # what a move or an answer counts for, beside settled mail
_STRENGTH = dict.fromkeys(MOVES, 3) | {
    Reason.ANSWERED: 2,
    Reason.KEPT: 1,
    Reason.FILED: 1,
    Reason.TRAPPED: 1,
    Reason.OPENED: -1,
}


class Status(StrEnum):
    """Whether a vote counts, and if not, why."""

    ACTIVE = "active"
    WITHDRAWN = "withdrawn"
    SUPERSEDED = "superseded"  # by a later vote of the same voter
    PREFERENCE = "preference"
    UNCONFIRMED = "unconfirmed"  # merely read
    HELD = "held"
    OUTVOTED = "outvoted"
    SURPLUS = "surplus"  # past keep.at_most


MEANINGS = {
    Status.ACTIVE: "it teaches",
    Status.WITHDRAWN: "the administrator took it back",
    Status.SUPERSEDED: "the voter has voted on it since",
    Status.PREFERENCE: "the site keeps this sender's mail",
    Status.UNCONFIRMED: "it was merely read, as spam can be too",
    Status.HELD: "many of this user's votes look wrong",
    Status.OUTVOTED: "others disagree",
    Status.SURPLUS: "the model is full",
}


class Selection(NamedTuple):
    lessons: list[Lesson]
    statuses: dict[Vote, Status]

    def having(self, status: Status) -> list[Vote]:
        return [vote for vote, own in self.statuses.items() if own is status]


def select(votes: Sequence[Vote], at_most: int, read: Reader) -> Selection:
    """`votes` are from the first to the last."""
    statuses = {v: Status.WITHDRAWN if v.is_withdrawn else Status.SUPERSEDED for v in votes}
    statuses |= dict.fromkeys(standing(votes), Status.ACTIVE)

    def active() -> list[Vote]:
        return [vote for vote, status in statuses.items() if status is Status.ACTIVE]

    def set_aside(chosen: Iterable[Vote], status: Status) -> None:
        statuses.update(dict.fromkeys(chosen, status))

    if any(vote.voter != ADMINISTRATOR for vote in votes):
        set_aside(_unconfirmed(active()), Status.UNCONFIRMED)
        doubtful = _unless_most(_overruled(active()), active())
        evidence = [v for v in active() if v not in doubtful and v.reason is not Reason.OPENED]
        preferences = _unless_most(_preferences(evidence), evidence)
        evidence = [vote for vote in evidence if vote not in preferences]
        check = HarmCheck(evidence, read)
        # Ham comes first, so that nobody can turn reports into preferences by keeping spam.
        set_aside(held_ham := check.held(active(), Label.HAM), Status.HELD)
        set_aside(_preferences([v for v in active() if v not in doubtful]), Status.PREFERENCE)
        set_aside(held_spam := check.held(active(), Label.SPAM), Status.HELD)
        if held_ham and held_spam:  # that spam may be all that made the ham look wrong
            set_aside(held_ham, Status.ACTIVE)
            check = HarmCheck([v for v in evidence if statuses[v] is not Status.HELD], read)
            set_aside(check.held(active(), Label.HAM), Status.HELD)
        set_aside([v for v in active() if v.reason is Reason.OPENED], Status.UNCONFIRMED)

    labels = decided(active())
    set_aside([v for v in active() if v.label is not labels.get(v.copy.digest)], Status.OUTVOTED)
    lessons_of = Counter(labels.values())
    for label in (label for label in Label if lessons_of[label] > at_most):
        set_aside(_surplus([v for v in active() if v.label is label], at_most), Status.SURPLUS)
    return Selection(list(map(_lesson, by_message(active()).values())), statuses)


def standing(votes: Iterable[Vote]) -> list[Vote]:
    """Each voter's say on each message."""
    return list({(v.voter, v.copy.digest): v for v in votes if not v.is_withdrawn}.values())


def by_message(votes: Iterable[Vote]) -> dict[bytes, list[Vote]]:
    grouped = defaultdict(list)
    for vote in votes:
        grouped[vote.copy.digest].append(vote)
    return dict(grouped)


def decided(standing_votes: Iterable[Vote]) -> dict[bytes, Label]:
    """The label of each message that has one, by its digest."""
    votes = by_message(standing_votes)
    return {digest: label for digest in votes if (label := _decide(votes[digest]))}


def said(votes: Iterable[Vote]) -> list[Vote]:
    """The standing votes that say something, which merely reading a message does not."""
    return [vote for vote in standing(votes) if vote.reason not in MERELY_READ]


def said_of_copies(votes: Iterable[Vote]) -> dict[bytes, Label]:
    """What people have said of each delivery, by its key."""
    own = said(votes)
    labels = decided(own)
    return {vote.copy.key: labels[vote.copy.digest] for vote in own if vote.copy.digest in labels}


def supersedes(vote: Vote, earlier: Vote) -> bool:
    """Whether it says anything new, beside the same voter's last vote on that message."""
    if vote.is_move and earlier.is_move:
        return vote.label is not earlier.label
    return _STRENGTH.get(vote.reason, 0) > _STRENGTH.get(earlier.reason, 0)


def is_news(vote: Vote, last: Vote | None, on_message: Sequence[Vote]) -> bool:
    """A mailbox cannot repeat a vote that was withdrawn. The administrator can."""
    if last is None:
        return True
    if vote.voter != ADMINISTRATOR:
        return supersedes(vote, last) and (vote.is_move or not last.is_withdrawn)
    is_repeated = last.label is vote.label and not last.is_withdrawn
    is_overruled = _decide(standing(on_message)) is not vote.label
    return not is_repeated or is_overruled or vote.has_a_better_copy_than(last)


def disposable(selection: Selection, at_most: int, room_wanted: int) -> list[Vote]:
    """The votes that the ledger need not keep, since it has too many that teach nothing.

    They go only to make room for new votes of mailboxes, so that no mistake of the administrator's
    deletes any. What the administrator taught or withdrew always stays.
    """
    copies = {lesson.copy for lesson in selection.lessons}
    spare = [
        vote
        for vote, status in selection.statuses.items()
        if vote.voter != ADMINISTRATOR and status not in (Status.WITHDRAWN, Status.SUPERSEDED)
        if not (status is Status.ACTIVE and (vote.is_move or vote.copy in copies))
    ]
    staying = max(at_most // 2, len(spare) - room_wanted)
    return _in_turn(spare)[staying:] if len(spare) > staying else []


def _unconfirmed(votes: Collection[Vote]) -> list[Vote]:
    kept, junkers = _senders(votes)
    return [
        vote
        for vote in votes
        if vote.reason in MERELY_READ
        if ADMINISTRATOR in (against := junkers[vote.copy.sender])
        or len(kept[vote.copy.sender]) < _REGULAR_SENDER * max(len(against), 1)
    ]


def _preferences(votes: Collection[Vote]) -> set[Vote]:
    """The site keeps a sender if it has kept a message of theirs for each user who junks them."""
    kept, junkers = _senders(votes)
    return {
        vote
        for vote in votes
        if vote.label is Label.SPAM and vote.voter != ADMINISTRATOR
        if len(kept[vote.copy.sender]) >= max(_KEPT_SENDER, len(junkers[vote.copy.sender]))
    }


def _senders(
    votes: Collection[Vote],
) -> tuple[Mapping[bytes, set[bytes]], Mapping[bytes, set[str]]]:
    """For each known sender, the messages that were kept and the voters who junked any.

    A lone user has no colleagues to consider, so each message that they junk counts as a voter.
    """
    kept, junkers = defaultdict(set), defaultdict(set)
    is_alone = len({vote.voter for vote in votes}) == 1
    for vote in votes:
        if vote.copy.sender and vote.label is Label.HAM:
            kept[vote.copy.sender].add(vote.copy.digest)
        elif vote.copy.sender:
            junkers[vote.copy.sender].add(vote.copy.digest.hex() if is_alone else vote.voter)
    return kept, junkers


def _overruled(votes: Collection[Vote]) -> set[Vote]:
    """The administrator's votes that users have since corrected, which say nothing against them."""
    moved = {vote.copy.digest for vote in votes if vote.is_move}
    contested = [vote for vote in votes if vote.copy.digest in moved]
    labels = decided(contested)
    return {
        vote
        for vote in contested
        if vote.voter == ADMINISTRATOR and labels[vote.copy.digest] is not vote.label
    }


def _unless_most(doubtful: set[Vote], votes: Collection[Vote]) -> set[Vote]:
    """Doubtful votes are left out of the harm check's evidence, unless they are most of a label.

    Otherwise a user who kept two spams from every spammer would leave it no spam to judge by.
    """
    many, few = (Counter(vote.label for vote in each) for each in (votes, doubtful))
    return {vote for vote in doubtful if few[vote.label] <= many[vote.label] / 2}


def _decide(votes: Sequence[Vote]) -> Label | None:
    if len(votes) == 1:
        return votes[0].label
    taught = next((vote for vote in votes if vote.voter == ADMINISTRATOR), None)
    if taught:
        votes = [vote for vote in votes if vote.is_move and vote.run > taught.run]
    if any(vote.is_move and vote.label is Label.HAM for vote in votes):
        votes = [vote for vote in votes if vote.reason is not Reason.FILED]
    lean = sum(
        vote.label.sign * (_DELIBERATE if vote.is_move or vote.reason is Reason.ANSWERED else 1)
        for vote in votes
    )
    if lean:
        return Label.SPAM if lean > 0 else Label.HAM
    return taught.label if taught else None


def _surplus(votes: Collection[Vote], at_most: int) -> list[Vote]:
    dropped = set(list(dict.fromkeys(vote.copy.digest for vote in _in_turn(votes)))[at_most:])
    return [vote for vote in votes if vote.copy.digest in dropped]


def _in_turn(votes: Collection[Vote]) -> list[Vote]:
    """The most worth keeping first. The administrator has as many turns as all the users."""
    # Not the clock, and not the very newest mail, since either may be wrong.
    present = sorted(vote.copy.arrived for vote in votes)[len(votes) * 95 // 100]

    def staleness(vote: Vote) -> tuple[int, bytes]:
        luck = 1 + vote.copy.digest[-1]  # as good as random, and the same in every run
        return (max(present - vote.copy.arrived, 0) + DAY) * luck, vote.copy.digest

    users = len({vote.voter for vote in votes} - {ADMINISTRATOR}) or 1
    given: Counter[tuple[str, bool]] = Counter()
    turns = {}
    for vote in sorted(votes, key=staleness):
        given[vote.voter, vote.is_move] += 1
        pace = users if vote.voter == ADMINISTRATOR else _DELIBERATE if vote.is_move else 1
        turns[vote] = given[vote.voter, vote.is_move] / pace, vote.voter
    return sorted(turns, key=turns.__getitem__)


def _lesson(votes: Sequence[Vote]) -> Lesson:
    """From the votes that agree on one message."""
    copy = min((vote.copy for vote in votes), key=lambda copy: copy.rank)
    return Lesson(copy, votes[0].label, any(map(_is_correction, votes)))


def _is_correction(vote: Vote) -> bool:
    if vote.voter != ADMINISTRATOR or vote.score is None:
        return vote.is_move
    return (vote.score >= SPAM_SCORE) != (vote.label is Label.SPAM)
