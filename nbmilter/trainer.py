"""The only way to change what the model knows: vote on messages, or withdraw the votes.

A `training` block is one run and one transaction. At its end the counts are exactly the sum of
the ledger's lessons. A run that fails or is killed leaves the old model serving, and if it had
committed, the next run publishes its model.
"""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from enum import StrEnum

from msgspec.structs import replace

from nbmilter import calibration
from nbmilter.bayes import Counts, Lesson
from nbmilter.config.settings import Settings
from nbmilter.labels import Label
from nbmilter.model import Model
from nbmilter.specimen import Specimen
from nbmilter.store import corrections, database, model_file, report, shared_model, state
from nbmilter.store.ledger import Ledger, Run, batches
from nbmilter.store.model_file import DamagedModelError
from nbmilter.votes import Vote, VoteState, decide


class Outcome(StrEnum):
    LEARNED = "learned"
    KNOWN = "already known"
    MOVED = "moved"
    FORGOTTEN = "forgotten"
    UNKNOWN = "not known"


class Trainer:
    def __init__(self, ledger: Ledger, counts: Counts, run: int, last: report.Report) -> None:
        self.ledger = ledger
        self.counts = counts
        self.run = run
        self.report = last  # what the block leaves here is written after the run
        self.changed = False  # whether there is a run to record

    def cast(self, ballots: Iterable[tuple[Specimen, Vote]]) -> Counter[Outcome]:
        """Record votes and teach what they decide. Give them in a `specimen.Pile`'s order.

        A voter casts one label for a message in one run. Repeating a vote changes nothing.
        """
        outcomes: Counter[Outcome] = Counter()
        for batch in batches(ballots):
            votes = self.ledger.votes({specimen.digest for specimen, _ in batch})
            kept = self.ledger.specimens(votes.keys())
            new_votes = []
            for specimen, vote in batch:
                if not _repeats(vote, votes[specimen.digest]):
                    votes[specimen.digest].append(vote)
                    new_votes.append((specimen.digest, vote))
            # The first copy of a message is the one that stays.
            specimens = {each.digest: kept.get(each.digest, each) for each, _ in batch}
            self.ledger.add_specimens([s for s in specimens.values() if s.digest not in kept])
            self.ledger.add_votes(new_votes, self.run)
            self.changed |= bool(new_votes)
            outcomes += self._settle(specimens.values(), votes)
            outcomes[Outcome.KNOWN] += len(batch) - len(specimens)
        return outcomes

    def forget(self, digests: Iterable[bytes]) -> Counter[Outcome]:
        """Withdraw everybody's votes on these messages."""
        outcomes: Counter[Outcome] = Counter()
        for batch in batches(digests):
            self.ledger.withdraw_votes(batch)
            forgotten = self.settle(batch)[Outcome.FORGOTTEN]
            outcomes.update({Outcome.FORGOTTEN: forgotten, Outcome.UNKNOWN: len(batch) - forgotten})
        return outcomes

    def settle(self, digests: Iterable[bytes]) -> Counter[Outcome]:
        """Bring these messages' lessons into line with their votes, after the votes changed."""
        outcomes: Counter[Outcome] = Counter()
        for batch in batches(digests):
            votes, specimens = self.ledger.votes(batch), self.ledger.specimens(batch)
            outcomes += self._settle(sorted(specimens.values()), votes)
            self.ledger.drop_specimens(
                [d for d in specimens if all(v.state is VoteState.WITHDRAWN for v in votes[d])]
            )
            self.changed |= bool(specimens)
        return outcomes

    def reteach(self) -> None:
        """Teach every lesson anew, oldest first, as if they had all come in one run."""
        self.counts = Counts()
        self.settle(self.ledger.clear_lessons())

    def calibrate(self) -> calibration.Calibration:
        latest = [self.ledger.latest_lessons(label, calibration.SAMPLE) for label in Label]
        return calibration.fit(self.counts, [*latest[0].values(), *latest[1].values()])

    def _settle(
        self, specimens: Collection[Specimen], votes: Mapping[bytes, list[Vote]]
    ) -> Counter[Outcome]:
        before = self.ledger.lessons([specimen.digest for specimen in specimens])
        weights = self.ledger.former_weights([specimen.digest for specimen in specimens])
        dropped: list[bytes] = []
        taught: dict[bytes, Lesson] = {}
        outcomes: Counter[Outcome] = Counter()
        for specimen in specimens:
            old, label = before.get(specimen.digest), decide(votes[specimen.digest])
            if label is (old.label if old else None):
                outcomes[Outcome.KNOWN if old else Outcome.UNKNOWN] += 1
                continue
            if old:
                self.counts.remove(old)
                dropped.append(specimen.digest)
            if label and (weight := weights.get((specimen.digest, label))):
                taught[specimen.digest] = Lesson(label, weight, specimen.features)
                self.counts.add(taught[specimen.digest])
            elif label:
                taught[specimen.digest] = self.counts.teach(label, specimen.features)
            outcomes[
                Outcome.LEARNED if not old else Outcome.MOVED if label else Outcome.FORGOTTEN
            ] += 1
        self.ledger.drop_lessons(dropped)
        self.ledger.add_lessons(taught)
        return outcomes


@contextmanager
def training(settings: Settings, kind: str, *, afresh: bool = False) -> Iterator[Trainer]:
    """Wait for other trainers, run the block, and publish. An exception undoes all of it."""
    state.prepare(settings.state)
    with state.locked(settings.state):
        with ExitStack() as after_commit, database.writing(settings) as connection:
            ledger = Ledger(connection)
            last = ledger.last_run()
            local = _local_model(settings)
            base = local if local and local.id == last.model else _offered_model(ledger, last)
            counts = base.counts if base and not afresh else _recount(ledger)
            trainer = Trainer(
                ledger, counts, last.id + 1, report.read(settings.state) or report.Report()
            )
            labels_known = _labels_known(counts)
            yield trainer
            # Weights need both labels, so `learn --ham` and then `learn --spam` must act as one.
            if {labels_known, _labels_known(counts)} == {1, 2}:
                trainer.reteach()
            model = base
            if trainer.changed or afresh or not model:
                sealed = model_file.seal(trainer.counts, trainer.calibrate(), trainer.run)
                ledger.add_run(Run(trainer.run, int(time.time()), kind, sealed.id))
                if afresh or not model or sealed.id != model.id:
                    model = sealed
                    if settings.database:
                        shared_model.upload(connection, model)
            figures = corrections.figures(connection, time.time())
            if model is not local:
                # Written now, so that a full disk undoes the run, and put in place after it.
                path = model_file.path_in(settings.state)
                file = after_commit.enter_context(state.replacing(path))
                model_file.write(file, model)
                state.sync(file)
        report.write(
            settings.state, replace(trainer.report, last_run=time.time(), **figures._asdict())
        )


def rebuild(settings: Settings) -> dict[Label, int]:
    """Publish the model afresh from the ledger, and return the numbers of lessons."""
    with training(settings, "rebuild", afresh=True) as trainer:
        return trainer.counts.lessons


def _labels_known(counts: Counts) -> int:
    return sum(map(bool, counts.lessons.values()))


def _local_model(settings: Settings) -> Model | None:
    with suppress(DamagedModelError):
        return model_file.load(settings.state)
    return None


def _offered_model(ledger: Ledger, last: Run) -> Model | None:
    if shared_model.offered_id(ledger.connection) == last.model:
        with suppress(DamagedModelError):
            return shared_model.download(ledger.connection)
    return None


def _recount(ledger: Ledger) -> Counts:
    counts = Counts()
    for lesson in ledger.all_lessons():
        counts.add(lesson)
    return counts


def _repeats(vote: Vote, earlier: list[Vote]) -> bool:
    own = [(each.label, each.state) for each in earlier if each.voter == vote.voter]
    return own[-1:] == [(vote.label, vote.state)]
