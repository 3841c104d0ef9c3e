"""Erasing a user: their votes, senders and history, and their address wherever else it stands.

Unlike all else that the administrator does, this cannot be undone.
"""

import re
from typing import NamedTuple

from msgspec.structs import replace

from nbmilter.config.settings import Settings
from nbmilter.learning import reported
from nbmilter.learning.recording import Recorder, recording
from nbmilter.learning.senders_update import editing
from nbmilter.mail import address
from nbmilter.mailboxes import sources
from nbmilter.mailboxes.mailbox import user_named
from nbmilter.monitoring import history, history_writer
from nbmilter.monitoring.history import Record
from nbmilter.store import database, state
from nbmilter.store.sender_files import Directory


class Erased(NamedTuple):
    votes: int
    mailboxes: int
    lists: int  # of senders: their own, and other users' that named them
    records: int


class Person:
    """A user's names, and the addresses that are theirs alone."""

    def __init__(self, name: str, directory: Directory, settings: Settings) -> None:
        account, delimiters = address.split(name)[0], settings.recipient_delimiter
        # Before their mailbox is first read, a user who signs in is known by the login alone.
        is_their_login = user_named(account, directory.mailboxes()) == name
        self.names = {name, account} if is_their_login else {name}
        self.aliases = {x for x, holders in directory.sealed.items() if holders.keys() == {name}}
        self.aliases -= directory.users.keys()  # they only got copies of that user's mail
        domains = _domains(name, directory, settings)
        names = {name, *self.aliases, *(f"{name}@{domain}" for domain in domains)}
        extension = rf"(?:[{re.escape(delimiters)}][^@\s]*)?" if delimiters else ""
        spellings = [
            re.escape(user) + extension + (re.escape(f"@{domain}") if domain else "")
            for user, domain in map(address.split, sorted(names))
        ]
        either = "|".join(spellings)
        self.is_at = re.compile(
            "|".join([either, *map(re.escape, self.names)]), re.IGNORECASE
        ).fullmatch
        within_another = "".join(  # as VERP and SRS put it
            rf"|{re.escape(f'{user}={domain}')}(?![\w.-])|{re.escape(f'{domain}={user}@')}"
            for user, domain in map(address.split, sorted(names))
            if domain
        )
        self.is_named_in = re.compile(
            rf"(?<![a-z0-9])(?:(?:{either})(?![\w@-]|\.\w){within_another})", re.IGNORECASE
        ).search


def _domains(name: str, directory: Directory, settings: Settings) -> set[str]:
    """Those at which this site has taken mail for a user of that name, or sent theirs."""
    if "@" in name or directory.domains.get(name):
        return set(directory.domains.get(name, ()))
    addresses = set()
    for record in history.read(settings, Record, needles=[history.needle(name)]):
        if record.verdict != "skipped":
            addresses.update(record.to)
        elif record.login.lower() == name:
            addresses.add(record.sender)
    plain = (address.without_extension(each, settings.recipient_delimiter) for each in addresses)
    return {domain for user, domain in map(address.split, plain) if user == name and domain}


def erase(settings: Settings, name: str) -> Erased:
    state.prepare(settings.state)
    with state.holding(settings.state / "retrain.lock"):  # or a run under way would put them back
        with recording(settings, "erase") as recorder:
            directory = recorder.senders.directory()
            user = user_named(name, {*directory.users, *(vote.voter for vote in recorder.votes)})
            person = Person(user, directory, settings)
            if "@" in name and not person.is_at(name):  # a namesake at some other domain
                person = Person(name, directory, settings)
            # The history goes first, as the commit deletes the aliases that a retry needs.
            records = history_writer.erase(settings, lambda record: _without(person, record))
            erased = Erased(
                *_from_the_votes(person, recorder), _from_the_senders(person, recorder), records
            )
        with state.locked(settings.state):
            database.compact(settings)
    return erased


def _from_the_votes(person: Person, recorder: Recorder) -> tuple[int, int]:
    ledger = recorder.ledger
    ledger.erase_captions(
        {v.copy.caption for v in recorder.votes if person.is_named_in(v.copy.caption)}
    )
    if votes := sum(vote.voter in person.names for vote in recorder.votes):
        for name in person.names:
            ledger.erase_voter(name)
        recorder.reload()
    others = [
        report
        for report in reported.waiting_reports(ledger)
        if not any(map(person.is_at, (report.user, *report.to)))
        if not person.is_named_in(report.message_id)
    ]
    reported.save_waiting_reports(ledger, others)
    return votes, ledger.erase_mailboxes(lambda place: sources.user_at(place) in person.names)


def _from_the_senders(person: Person, recorder: Recorder) -> int:
    ledger = recorder.senders
    directory = ledger.directory()
    lists = len(person.names & directory.users.keys())
    for name in person.names:
        ledger.erase(name)
        directory.users.pop(name, None)
        directory.domains.pop(name, None)
    for alias, holders in list(directory.sealed.items()):
        for name in person.names:
            holders.pop(name, None)
        if person.is_at(alias) or not holders:
            del directory.sealed[alias]
    ledger.save_directory(directory)
    hints = [address.split(each)[0].encode() for each in person.names | person.aliases]
    for user in directory.users:
        if (signs := ledger.signs(user)) and any(hint in signs for hint in hints):
            with editing(ledger, user) as own:
                lists += own.erase(person.is_at, person.is_named_in)
    return lists


def _without(person: Person, record: Record) -> Record | None:
    """Mail that others got too stays, for their sake."""
    others = [recipient for recipient in record.to if not person.is_at(recipient)]
    if (record.to and not others) or any(
        map(person.is_at, (record.login, record.sender, record.author))
    ):
        return None
    texts = {
        name: ""
        for name in ("message_id", "subject", "sender")
        if person.is_named_in(getattr(record, name))
    }
    originals = [names for names in record.originals if not person.is_named_in(names[0])]
    return replace(record, to=others, originals=originals, **texts)
