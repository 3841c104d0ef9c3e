"""The only way to change what the model knows: vote on messages, or withdraw the votes.

Each method leaves the counts equal to the sum of the ledger's lessons. `training` makes a Trainer.
"""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum

from nbmilter.classifier import calibration
from nbmilter.classifier.bayes import Counts, Lesson
from nbmilter.classifier.example import Example
from nbmilter.labels import Label
from nbmilter.store import ageing, last_run
from nbmilter.store.ledger import Ledger, batches
from nbmilter.store.selection import Selection
from nbmilter.store.votes import Vote, VoteState, decide


class Outcome(StrEnum):
    LEARNED = "learned"
    KNOWN = "already known"
    MOVED = "moved"
    FORGOTTEN = "forgotten"
    UNKNOWN = "not known"


class Trainer:
    def __init__(self, ledger: Ledger, counts: Counts, run: int, last: last_run.LastRun) -> None:
        self.ledger = ledger
        self.counts = counts
        self.run = run
        self.report = last  # what the block leaves here is written after the run
        self.changed = False  # whether there is a run to record
        self._labels_at_first = _labels_known(counts)

    def cast(self, ballots: Iterable[tuple[Example, Vote]]) -> Counter[Outcome]:
        """Record votes and teach what they decide. Give them in a `Pile`'s order.

        A voter casts one label for a message in one run. Repeating a vote changes nothing.
        """
        outcomes: Counter[Outcome] = Counter()
        for batch in batches(ballots):
            votes = self.ledger.votes({example.digest for example, _ in batch})
            kept = self.ledger.examples(votes.keys())
            new_votes = []
            for example, vote in batch:
                if not _repeats(vote, votes[example.digest]):
                    votes[example.digest].append(vote)
                    new_votes.append((example.digest, vote))
            # The first copy of a message is the one that stays.
            examples = {each.digest: kept.get(each.digest, each) for each, _ in batch}
            self.ledger.add_examples([s for s in examples.values() if s.digest not in kept])
            self.ledger.add_votes(new_votes, self.run)
            self.changed |= bool(new_votes)
            outcomes += self._settle(examples.values(), votes)
            outcomes[Outcome.KNOWN] += len(batch) - len(examples)
        return outcomes

    def forget(self, digests: Iterable[bytes]) -> Counter[Outcome]:
        """Withdraw everybody's votes on these messages."""
        outcomes: Counter[Outcome] = Counter()
        for batch in batches(digests):
            self.ledger.withdraw_votes(batch)
            forgotten = self.settle(batch)[Outcome.FORGOTTEN]
            outcomes.update({Outcome.FORGOTTEN: forgotten, Outcome.UNKNOWN: len(batch) - forgotten})
        return outcomes

    def hold(self, chosen: Selection, state: VoteState = VoteState.HELD) -> None:
        self.settle(chosen.hold(self.ledger.connection, state))

    def release(self, chosen: Selection) -> int:
        """Return the number of votes that had been held."""
        digests = chosen.release(self.ledger.connection, self.run)
        self.settle(digests)
        return len(digests)

    def withdraw(self, chosen: Selection) -> tuple[int, Counter[Outcome]]:
        """Return the number of votes, and what became of their lessons.

        No sample will make up for them from the mail that their voters have now.
        """
        connection = self.ledger.connection
        voters = {v.voter for _, v in chosen.votes(connection) if v.state is VoteState.ACTIVE}
        ageing.set_voter_horizons(connection, voters, int(time.time()))
        digests = chosen.withdraw(connection)
        return len(digests), self.settle(digests)

    def withdraw_superseded(self) -> None:
        """A held vote waits for nothing once its voter has voted on the message again."""
        self.settle(Selection().withdraw_superseded(self.ledger.connection))

    def settle(self, digests: Iterable[bytes]) -> Counter[Outcome]:
        """Bring these messages' lessons into line with their votes, after the votes changed."""
        outcomes: Counter[Outcome] = Counter()
        for batch in batches(digests):
            votes, examples = self.ledger.votes(batch), self.ledger.examples(batch)
            outcomes += self._settle(sorted(examples.values()), votes)
            self.ledger.drop_examples(
                [d for d in examples if all(v.state is VoteState.WITHDRAWN for v in votes[d])]
            )
            self.changed |= bool(examples)
        return outcomes

    def even_out(self) -> None:
        """Teach every lesson anew if this run brought the second label, or took it away.

        Weights need both labels. This makes `learn --ham` and then `learn --spam` act as one.
        """
        if _labels_known(self.counts) == self._labels_at_first:
            return
        oldest_first = self.ledger.labels_oldest_first()
        order = _paced(oldest_first)
        if self._labels_at_first or order != [digest for digest, _ in oldest_first]:
            self.ledger.clear_lessons()
            self.counts = Counts()
            for batch in batches(order):
                kept = self.ledger.examples(batch)
                self._settle([kept[digest] for digest in batch], self.ledger.votes(batch))

    def calibrate(self) -> calibration.Calibration:
        latest = [self.ledger.latest_lessons(label, calibration.SAMPLE) for label in Label]
        return calibration.fit(self.counts, [*latest[0].values(), *latest[1].values()])

    def _settle(
        self, examples: Collection[Example], votes: Mapping[bytes, list[Vote]]
    ) -> Counter[Outcome]:
        digests = [example.digest for example in examples]
        before, weights = self.ledger.lessons(digests), self.ledger.former_weights(digests)
        dropped: list[bytes] = []
        taught: dict[bytes, Lesson] = {}
        outcomes: Counter[Outcome] = Counter()
        for example in examples:
            old, label = before.get(example.digest), decide(votes[example.digest])
            if label is (old.label if old else None):
                outcomes[Outcome.KNOWN if old else Outcome.UNKNOWN] += 1
                continue
            if old:
                self.counts.remove(old)
                dropped.append(example.digest)
            if label and (weight := weights.get((example.digest, label))):
                taught[example.digest] = Lesson(label, weight, example.features)
                self.counts.add(taught[example.digest])
            elif label:
                taught[example.digest] = self.counts.teach(label, example.features)
            changed = Outcome.MOVED if label else Outcome.FORGOTTEN
            outcomes[changed if old else Outcome.LEARNED] += 1
        self.ledger.drop_lessons(dropped)
        self.ledger.add_lessons(taught)
        return outcomes


def _labels_known(counts: Counts) -> int:
    return sum(map(bool, counts.lessons.values()))


def _paced(lessons: list[tuple[bytes, Label]]) -> list[bytes]:
    """Oldest first, except that spam keeps within half of its number ahead of the ham.

    Spam taught before there is ham to compare it with looks easy, and weighs too little.
    """
    ham = [at for at, (_, label) in enumerate(lessons) if label is Label.HAM]
    spam = [at for at, (_, label) in enumerate(lessons) if label is Label.SPAM]
    turns = list(range(len(lessons)))
    for number, at in enumerate(spam[len(spam) // 2 :] if ham else ()):
        turns[at] = max(at, ham[number * len(ham) // len(spam)])
    return [lessons[at][0] for at in sorted(range(len(lessons)), key=turns.__getitem__)]


def _repeats(vote: Vote, earlier: list[Vote]) -> bool:
    own = [(each.label, each.state) for each in earlier if each.voter == vote.voter]
    return own[-1:] == [(vote.label, vote.state)]
