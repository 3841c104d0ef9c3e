"""The only way to change the model: add facts to the ledger in one transaction, and refit.

A run that fails or is killed leaves the old model serving. If it had committed, the next run
publishes its model.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property

from msgspec.structs import replace

from nbmilter.classifier.fit import fit
from nbmilter.classifier.model import Model
from nbmilter.config.settings import Settings
from nbmilter.errors import Error
from nbmilter.labels import ADMINISTRATOR
from nbmilter.learning import policy
from nbmilter.learning.pending import PendingVotes
from nbmilter.learning.policy import Selection, Status
from nbmilter.store import corrections, database, last_run, model_file, senders, shared_model, state
from nbmilter.store.last_run import LastRun
from nbmilter.store.ledger import Ledger
from nbmilter.store.model_file import DamagedModelError
from nbmilter.store.senders import SenderLedger
from nbmilter.store.votes import Act, Run, Vote, checksum

_RUNS_KEPT = 10_000


class Recorder:
    """One command's turn at the ledger. When that is over, `run` is the ledger's last."""

    def __init__(self, ledger: Ledger, settings: Settings, kind: str) -> None:
        self.ledger, self.senders = ledger, SenderLedger(ledger.connection)
        self.previous = ledger.last_run()
        self.run = Run(self.previous.id + 1, int(time.time()), kind)
        self.last_run = last_run.read(settings.state) or LastRun()  # written again afterwards
        self.selection = Selection([], {})  # empty unless there was a refit
        self.has_changed = False
        self._cast_by_mailboxes = 0
        self._at_most = settings.retrain.keep.at_most

    @cached_property
    def votes(self) -> list[Vote]:
        """Read before anything changes them, so that they can be checked."""
        return self.ledger.checked_votes()

    def select(self) -> Selection:
        return policy.select(self.votes, self._at_most, self.ledger.features)

    def rename(self, digests: Mapping[bytes, bytes]) -> None:
        """Move the votes on messages from their former digests, so that none is learned twice."""
        known = {vote.copy.digest for vote in self.votes} if digests else set()
        if pairs := [pair for pair in digests.items() if pair[0] in known]:
            self.ledger.rename(pairs)
            self.reload()

    def cast(self, pending: PendingVotes) -> list[Vote]:
        """Record those that say something new, and return them."""
        digests = {vote.copy.digest for vote in pending}
        earlier = [vote for vote in self.votes if vote.copy.digest in digests] if digests else []
        last = {(vote.voter, vote.copy.digest): vote for vote in earlier}
        on_message = defaultdict(list, policy.by_message(earlier))
        new, better = [], []
        for vote in pending:
            own = last.get((vote.voter, vote.copy.digest))
            if policy.is_news(vote, own, on_message[vote.copy.digest]):
                new.append(replace(vote, run=self.run.id))
            elif own and not own.is_withdrawn and vote.has_a_better_copy_than(own):
                self.ledger.replace_copy(own, vote.copy)
                better.append(vote)
        self.ledger.add_features(pending.features(vote.copy.key for vote in new + better))
        self.ledger.add_votes(new)
        self._cast_by_mailboxes += sum(vote.voter != ADMINISTRATOR for vote in new)
        if better:
            self.reload()
        elif new:
            self.votes += new
            self.has_changed = True
        return new

    def act(self, act: Act, chosen: Collection[Vote]) -> None:
        if chosen:
            self.ledger.add_acts(act, chosen, self.run.id)
            self.reload()

    def undo(self, first: int, last: int) -> None:
        self.ledger.checked_votes()
        self.run = self.run._replace(undoes_from=first, undoes_to=last)
        self.ledger.save_run(self.run)
        self.reload()

    def refit(self) -> Model:
        selection = self.select()
        if surplus := policy.disposable(selection, self._at_most, self._cast_by_mailboxes):
            self.ledger.delete_votes(surplus)
            self.reload()
            selection = self.select()
        self.selection = selection
        model = model_file.seal(fit(selection.lessons, self.ledger.features), self.run.id)
        ham, spam = model.lessons.values()
        held = len(selection.having(Status.HELD))
        self.run = self.run._replace(
            model=model.id, ham=ham, spam=spam, held=held, at_most=self._at_most
        )
        self.run = self.run._replace(checksum=checksum(self.votes))
        self.ledger.save_run(self.run)
        self.ledger.delete_unused_features()
        self.ledger.delete_runs_before(self.run.id - _RUNS_KEPT)
        return model

    def reload(self) -> None:
        self.votes, self.has_changed = self.ledger.votes(), True


@contextmanager
def recording(
    settings: Settings,
    kind: str,
    *,
    afresh: bool = False,
    dry_run: bool = False,
    migrate: bool = False,
) -> Iterator[Recorder]:
    """Wait for other writers, run the block, and publish. An exception undoes all of it.

    `afresh` refits even if nothing has changed. `dry_run` goes through it all and keeps nothing.
    """
    state.prepare(settings.state)
    with state.locked(settings.state):
        with ExitStack() as after_commit, database.writing(settings, migrate=migrate) as connection:
            local = local_model(settings)
            recorder = Recorder(Ledger(connection), settings, kind)
            yield recorder
            model = _model(recorder, local, settings, afresh=afresh)
            if dry_run:
                connection.rollback()
                return
            recorder.senders.save_directory(recorder.senders.directory())  # which makes the key
            if afresh:
                recorder.senders.renew()
            rescued, reported, _ = corrections.count(recorder.ledger, time.time())
            if not local or local.id != model.id:
                # Written now, so that a full disk undoes the run, and put in place after it.
                path = model_file.path_in(settings.state)
                file = after_commit.enter_context(state.replacing(path))
                model_file.write(file, model)
                state.sync(file)
        senders.publish(settings)
        with suppress(Error):  # there may be no room for it, and the run has succeeded
            database.compact(settings, if_sparse=True)
        figures = {"rescued": rescued, "reported": reported, "held": recorder.run.held}
        last_run.write(settings.state, replace(recorder.last_run, last_run=time.time(), **figures))


def rebuild(settings: Settings, kind: str = "rebuild") -> Run:
    with recording(settings, kind, afresh=True) as recorder:
        pass
    return recorder.run


def _model(recorder: Recorder, local: Model | None, settings: Settings, *, afresh: bool) -> Model:
    """The one that the ledger now gives. It is fitted only if nobody has done that already."""
    connection, previous = recorder.ledger.connection, recorder.previous
    is_current = not previous.id or previous.at_most == settings.retrain.keep.at_most
    may_stand = is_current and not (recorder.has_changed or afresh)
    if may_stand and (model := _fitted_already(recorder, local)):
        recorder.run = previous
    else:
        model = recorder.refit()
        if settings.database:
            shared_model.upload(connection, model)
    if local:
        shared_model.require_no_loss(recorder.ledger, local, model, settings)
    return model


def _fitted_already(recorder: Recorder, local: Model | None) -> Model | None:
    """The model of the ledger's last run, if this host or the database has it whole."""
    connection, wanted = recorder.ledger.connection, recorder.previous.model
    if local and local.id == wanted:
        return local
    if shared_model.offered_id(connection) == wanted:
        with suppress(DamagedModelError):
            return shared_model.download(connection)
    return None


def local_model(settings: Settings) -> Model | None:
    with suppress(DamagedModelError):
        return model_file.load(settings.state)
    return None
