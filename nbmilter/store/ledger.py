"""The ledger's runs, votes, acts, features and mailboxes, inside one transaction."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from msgspec.structs import asdict

from nbmilter.classifier.example import Copy, key_of, unpacked
from nbmilter.classifier.features import Features
from nbmilter.errors import Error
from nbmilter.labels import Label
from nbmilter.mailboxes.chunking import batched
from nbmilter.store.schema import acts, features, mailboxes, overlooked, runs, votes
from nbmilter.store.votes import Act, Reason, Run, Vote, checksum

BATCH = 500

_LABELS = {label.value: label for label in Label}
_REASONS = {reason.value: reason for reason in Reason}


class DamagedLedgerError(Error):
    def __init__(
        self, otherwise: str = "keep what is still whole with `nbmilter rebuild --repair`"
    ) -> None:
        super().__init__(
            f"the ledger is damaged; `nbmilter restore --replace` a backup, or {otherwise}"
        )


class Ledger:
    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection

    def last_run(self) -> Run:
        row = self.connection.execute(sa.select(runs).order_by(runs.c.id.desc()).limit(1)).first()
        return Run(*row or ())

    def runs(self) -> list[Run]:
        return [Run(*row) for row in self.connection.execute(sa.select(runs).order_by(runs.c.id))]

    def save_run(self, run: Run) -> None:
        self.connection.execute(runs.delete().filter_by(id=run.id))
        self._insert(runs, [run._asdict()])

    def undone_runs(self) -> set[int]:
        """Undoing a run that undid others brings those back."""
        undone: set[int] = set()
        undoing = sa.select(runs).where(runs.c.undoes_to > 0).order_by(runs.c.id.desc())
        for run in self.connection.execute(undoing):
            if run.id not in undone:
                undone.update(range(run.undoes_from, run.undoes_to + 1))
        return undone

    def runs_with_facts(self) -> set[int]:
        """Those that cast a vote, or acted on one."""
        return set(self.connection.scalars(sa.union(sa.select(votes.c.run), sa.select(acts.c.run))))

    def votes(self, reasons: Collection[Reason] = ()) -> list[Vote]:
        """From the first to the last. All of them, unless `reasons` are given."""
        try:
            return self._votes(reasons)
        except KeyError:
            raise DamagedLedgerError from None

    def _votes(self, reasons: Collection[Reason]) -> list[Vote]:
        undone = self.undone_runs()
        acted: dict[str, set[tuple[bytes, str, int]]] = {act: set() for act in Act}
        for digest, voter, cast_in, run, act in self.connection.execute(sa.select(acts)):
            if run not in undone:
                acted[act].add((digest, voter, cast_in))
        withdrawn, released = acted[Act.WITHDRAW], acted[Act.RELEASE]
        query = sa.select(votes).order_by(votes.c.run)
        rows = self.connection.execute(
            query.where(votes.c.reason.in_(reasons)) if reasons else query
        )
        return [
            Vote(
                voter,
                _LABELS[label],
                _REASONS[reason],
                Copy(digest, *copy),
                score,
                at,
                run,
                run in undone or (digest, voter, run) in withdrawn,
                (digest, voter, run) in released,
            )
            for digest, *copy, voter, run, label, reason, score, at in rows
        ]

    def checked_votes(self) -> list[Vote]:
        """All of them, which must be as the last run left them."""
        found = self.votes()
        if self.last_run().checksum not in (0, checksum(found)):
            raise DamagedLedgerError
        return found

    def damaged_features(self) -> set[bytes]:
        """The keys of those that a vote names, and that are missing or not as they were written."""
        damaged = set(self.connection.scalars(sa.select(votes.c.key)))
        for key, packed in self.connection.execute(
            sa.select(features).execution_options(yield_per=BATCH)
        ):
            if _is_whole(key, packed):
                damaged.discard(key)
        return damaged

    def repair(self) -> int:
        """Delete the votes that can be seen to be damaged, and return how many they were."""
        is_garbled = votes.c.label.not_in(_LABELS) | votes.c.reason.not_in(_REASONS)
        lost = self.connection.execute(votes.delete().where(is_garbled)).rowcount
        for batch in batched(self.damaged_features(), BATCH):
            lost += self.connection.execute(votes.delete().where(votes.c.key.in_(batch))).rowcount
        self.connection.execute(acts.delete().where(acts.c.act.not_in(list(Act))))
        self.connection.execute(runs.update().values(checksum=0))
        return lost

    def add_votes(self, cast: Iterable[Vote]) -> None:
        names = ("voter", "run", "label", "reason", "score", "at")
        self._insert(votes, (asdict(v.copy) | {n: getattr(v, n) for n in names} for v in cast))

    def replace_copy(self, vote: Vote, copy: Copy) -> None:
        chosen = votes.update().filter_by(digest=copy.digest, voter=vote.voter, run=vote.run)
        self.connection.execute(chosen.values(asdict(copy)))

    def rename(self, pairs: Iterable[tuple[bytes, bytes]]) -> None:
        """From one digest to another. A row that is there under both stays under the new one."""
        for old, new in pairs:
            for table in (votes, acts):
                twin = table.alias()
                names = [column.name for column in table.primary_key if column.name != "digest"]
                same = [twin.c[name] == table.c[name] for name in names]
                is_there = sa.exists().where(twin.c.digest == new, *same)
                self.connection.execute(table.delete().where(table.c.digest == old, is_there))
                self.connection.execute(table.update().filter_by(digest=old).values(digest=new))

    def add_acts(self, act: Act, chosen: Iterable[Vote], run: int) -> None:
        rows = (
            {"digest": v.copy.digest, "voter": v.voter, "cast_in": v.run, "run": run, "act": act}
            for v in chosen
        )
        self._insert(acts, rows)

    def delete_votes(self, chosen: Iterable[Vote]) -> None:
        """With each goes all else that its voter said of that message, which it superseded."""
        pairs = [{"message": vote.copy.digest, "name": vote.voter} for vote in chosen]
        for table in (votes, acts) if pairs else ():
            rows = table.delete().filter_by(
                digest=sa.bindparam("message"), voter=sa.bindparam("name")
            )
            self.connection.execute(rows, pairs)

    def features(self, keys: Sequence[bytes]) -> Iterator[Features]:
        query = sa.select(features).where(features.c.key.in_(sa.bindparam("keys", expanding=True)))
        for batch in batched(keys, BATCH):
            found: dict[bytes, bytes] = dict(self.connection.execute(query, {"keys": batch}).all())
            for key in batch:
                if not _is_whole(key, found.get(key)):
                    raise DamagedLedgerError
                yield unpacked(found[key])

    def add_features(self, packed: Iterable[tuple[bytes, bytes]]) -> None:
        """Each with its key. Those that are there already are left alone."""
        for batch in map(dict, batched(packed, BATCH)):
            known = self.connection.scalars(
                sa.select(features.c.key).where(features.c.key.in_(batch))
            )
            new = batch.keys() - set(known)
            self._insert(features, ({"key": key, "packed": batch[key]} for key in new))

    def delete_unused_features(self) -> None:
        unused = sa.select(features.c.key).except_(sa.select(votes.c.key))
        self.connection.execute(features.delete().where(features.c.key.in_(unused)))

    def delete_runs_before(self, run: int) -> None:
        """Those that undo others stay, since the votes depend on them."""
        self.connection.execute(runs.delete().where(runs.c.id < run, runs.c.undoes_to == 0))

    def overlooked(self) -> set[bytes]:
        return set(self.connection.scalars(sa.select(overlooked.c.key)))

    def add_overlooked(self, keys: set[bytes], now: int, seconds_kept: int) -> None:
        if keys:
            self.connection.execute(overlooked.delete().where(overlooked.c.at < now - seconds_kept))
            self._insert(overlooked, ({"key": key, "at": now} for key in keys - self.overlooked()))

    def erase_voter(self, voter: str) -> None:
        for table in (votes, acts):
            self.connection.execute(table.delete().filter_by(voter=voter))

    def erase_captions(self, captions: Iterable[str]) -> None:
        for batch in batched(captions, BATCH):
            self.connection.execute(
                votes.update().where(votes.c.caption.in_(batch)).values(caption="")
            )

    def erase_mailboxes(self, is_meant: Callable[[str], bool]) -> int:
        known = self.connection.scalars(sa.select(mailboxes.c.address))
        meant = [address for address in known if is_meant(os.fsdecode(address))]
        self.connection.execute(mailboxes.delete().where(mailboxes.c.address.in_(meant)))
        return len(meant)

    def mailbox_states(self, addresses: Iterable[str]) -> dict[str, bytes]:
        """The ledger keeps their bytes, and does not read them."""
        return {
            os.fsdecode(address): state
            for batch in batched(map(os.fsencode, addresses), BATCH)
            for address, state in self.connection.execute(
                sa.select(mailboxes).where(mailboxes.c.address.in_(batch))
            )
        }

    def save_mailbox_states(self, states: Mapping[str, bytes]) -> None:
        for batch in batched(states, BATCH):
            rows = [
                {"address": os.fsencode(address), "state": states[address]} for address in batch
            ]
            old = mailboxes.c.address.in_([row["address"] for row in rows])
            self.connection.execute(mailboxes.delete().where(old))
            self._insert(mailboxes, rows)

    def _insert(self, table: sa.Table, rows: Iterable[dict[str, Any]]) -> None:
        for batch in batched(rows, BATCH):
            self.connection.execute(table.insert(), batch)


def _is_whole(key: bytes, packed: object) -> bool:
    return isinstance(packed, bytes) and key_of(packed) == key
