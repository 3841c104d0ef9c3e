"""The administrator's own lessons, from files and from the history."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from nbmilter.classifier.example import Example
from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.labels import ADMINISTRATOR, Label
from nbmilter.learning import policy, reported
from nbmilter.learning.pending import PendingVotes
from nbmilter.learning.people import People
from nbmilter.learning.recording import Recorder, recording
from nbmilter.learning.senders import Kind
from nbmilter.learning.senders_update import Update, take_back_teaching
from nbmilter.monitoring import history
from nbmilter.monitoring.history import Record
from nbmilter.store import state
from nbmilter.store.votes import Reason, Vote


class LearnCounts(NamedTuple):
    learned: int
    already_known: int
    moved: int
    contradicted: int  # messages that were given under both labels, and so skipped
    surplus: int  # the administrator's lessons that the model has no room for


def recorded(settings: Settings, name: str) -> Record:
    """The message that a queue id or a Message-ID names, if it can be taught."""
    if not (found := history.with_id(settings, name)):
        raise Error(f"this host's history has no message {name}")
    if len(others := {record.message_id or str(record.key) for record in found}) > 1:
        raise Error(
            f"the mail server has given the id {name} to {len(others)} messages; "
            f"give the Message-ID that `nbmilter history --id {name}` shows"
        )
    if not (scored := [record for record in found if record.key]):
        raise Error(f"{name} was not scored, so the history has nothing of it to teach")
    return scored[-1]


def teach(
    settings: Settings,
    examples: Mapping[Label, Iterable[Example]],
    records: Mapping[Label, Sequence[Record]],
) -> LearnCounts:
    state.prepare(settings.state)
    given: dict[Label, Counter[bytes]] = {label: Counter() for label in Label}
    with closing(PendingVotes(settings.state)) as pending:

        def add(label: Label, found: Example) -> None:
            now = int(time.time())
            pending.add(
                Vote(ADMINISTRATOR, label, Reason.LEARN, found.copy, found.score, now), found
            )
            given[label][found.copy.digest] += 1

        for label in Label:
            for found in examples[label]:
                add(label, found)
        with recording(settings, "learn") as recorder:
            recorder.rename(pending.renamed)
            digests = reported.known_digests(recorder, pending) if any(records.values()) else {}
            for label in Label:
                for record in records[label]:
                    add(label, _example(settings, record, digests))
            both = given[Label.HAM].keys() & given[Label.SPAM].keys()
            for digest in both:
                pending.discard(ADMINISTRATOR, digest)
            before = policy.decided(policy.said(recorder.votes))
            cast = recorder.cast(pending)
            if any(records.values()) and settings.user_senders:
                _update_senders(records, recorder, settings)
    usable = sum(n for own in given.values() for digest, n in own.items() if digest not in both)
    learned = sum(vote.copy.digest not in before for vote in cast)
    moved = sum(before.get(vote.copy.digest) is vote.label.other for vote in cast)
    surplus = sum(
        v.voter == ADMINISTRATOR for v in recorder.selection.having(policy.Status.SURPLUS)
    )
    return LearnCounts(learned, usable - learned - moved, moved, len(both), surplus)


def _example(settings: Settings, record: Record, digests: dict[bytes, bytes]) -> Example:
    if found := reported.example_of(settings, record, digests):
        return found
    raise Error(f"the features of {record.id} have left the history; raise history.megabytes")


def _update_senders(
    records: Mapping[Label, Sequence[Record]], recorder: Recorder, settings: Settings
) -> None:
    """Ham makes its sender a correspondent of its recipients. Teaching it as spam undoes that."""
    ledger = recorder.senders
    update, people = Update(), People(ledger.directory(), settings)

    def recipients(label: Label) -> Iterator[tuple[str, Record]]:
        for record in records[label]:
            users = {user for recipient in record.to for user in people.owners(recipient)}
            yield from ((user, record) for user in users if user and user.isprintable())

    for user, record in recipients(Label.HAM):
        update.add_recorded(user, record, Kind.TAUGHT, time.time())
    update.record(ledger)
    for user, record in recipients(Label.SPAM):
        if ledger.signs(user):
            take_back_teaching(ledger, user, record)
