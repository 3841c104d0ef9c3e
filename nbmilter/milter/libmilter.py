"""The libmilter engine: pymilter's callbacks drive each connection's `Session`.

It uses pymilter's low-level module, where macros can be chosen. libmilter calls back from threads
of its own, and serves one socket in each process.
"""

import os
import socket
import threading
from dataclasses import dataclass, field
from typing import Any

import milter

from nbmilter.filter.decision import Action
from nbmilter.milter import wire
from nbmilter.milter.poller import Poller
from nbmilter.milter.service import Service
from nbmilter.milter.session import Session

Context = Any  # pymilter has no types

# libmilter cannot acknowledge at once, and a reply to DATA saves a wait of 40 ms for that. Unless
# it is told where the headers end, it never answers a message that has none.
_STEPS = wire.WANTED_STEPS & ~sum(wire.STEPS[wire.SMFIC_DATA]) & ~wire.STEPS[wire.SMFIC_EOH][0]
_HEADERS_AT_ONCE = 100


@dataclass(slots=True)
class _Connection:
    session: Session
    replies: dict[bytes, int]  # that each step is owed
    names: list[bytes] = field(default_factory=list)  # of the headers not yet passed on
    values: list[bytes] = field(default_factory=list)

    def pass_headers_on(self) -> None:
        """Many together cost hardly more than one."""
        if self.names:
            self.session.headers(self.names, self.values)
            self.names, self.values = [], []


class Engine:
    def __init__(self, service: Service, listeners: list[socket.socket], _poller: Poller) -> None:
        self._service = service
        self._open: set[Session] = set()
        self._listener, *others = listeners
        for other in others:
            other.close()
        milter.setconn(f"fd:{self._listener.fileno()}")
        milter.setbacklog(socket.SOMAXCONN)
        milter.set_flags(wire.ABILITIES)
        milter.set_exception_policy(milter.CONTINUE)  # any other hangs a step that has no reply
        milter.set_connect_callback(_connect)
        milter.set_envfrom_callback(_mail)
        milter.set_envrcpt_callback(_recipient)
        milter.set_header_callback(_header)
        milter.set_eoh_callback(_end_of_headers)
        milter.set_body_callback(_body)
        milter.set_eom_callback(self._end)
        milter.set_abort_callback(_abort)
        milter.set_close_callback(self._close)
        milter.register("nbmilter", negotiate=self._negotiate, data=lambda _: milter.CONTINUE)
        # On the main thread, libmilter would take over the signals.
        self._library = threading.Thread(target=milter.main, daemon=True)
        self._library.start()

    def tick(self) -> bool:
        return self._library.is_alive()

    def stop_listening(self) -> None:
        """Stopping libmilter would end its sessions, so it gets a socket that nobody can call."""
        with socket.socket(socket.AF_UNIX) as nowhere:
            nowhere.bind("")
            nowhere.listen()
            nowhere.setblocking(False)
            os.dup2(nowhere.fileno(), self._listener.fileno())

    def is_busy(self) -> bool:
        return bool(self._open)

    def _negotiate(self, context: Context, options: list[int]) -> int:
        abilities, steps = options[0] & wire.ABILITIES, options[1] & _STEPS
        options[:] = abilities, steps, 0, 0
        if abilities & wire.Ability.CHOOSE_MACROS:
            for stage, names in wire.MACROS.items():
                context.setsymlist(stage, names)
        replies = {
            step: milter.NOREPLY if steps & mute else milter.CONTINUE
            for step, (_, mute) in wire.STEPS.items()
        }
        self._open.add(session := self._service.session())
        context.setpriv(_Connection(session, replies))
        self._service.meters.connections.inc()
        return int(milter.CONTINUE)

    def _end(self, context: Context) -> int:
        outcome = _connection(context).session.end(_macro(context, "i"))
        decision = outcome.decision
        self._service.record(outcome)
        for name, index in outcome.removals:
            context.chgheader(name, index, None)
        for name, value in reversed(decision.add):
            context.addheader(name, value, 0)
        if decision.action is Action.REJECT:
            context.setreply("550", "5.7.1", wire.smtp_text(decision.reason))
            return int(milter.REJECT)
        if decision.action is Action.QUARANTINE:
            context.quarantine(decision.reason)
        return int(milter.CONTINUE)

    def _close(self, context: Context) -> int:
        if context.getpriv():
            self._open.discard(_connection(context).session)
            self._service.meters.connections.inc(-1)
        return int(milter.CONTINUE)


def _connection(context: Context) -> _Connection:
    connection: _Connection = context.getpriv()
    return connection


def _connect(context: Context, _name: str, family: int, peer: Any) -> int:
    connection = _connection(context)
    address, port = peer[:2] if isinstance(peer, tuple) else ("", 0)
    connection.session.connect(address, port, is_unix=family == socket.AF_UNIX)
    return connection.replies[wire.SMFIC_CONNECT]


def _mail(context: Context, sender: bytes, *_options: bytes) -> int:
    connection = _connection(context)
    connection.session.mail(sender, _macro(context, "{auth_authen}"))
    return connection.replies[wire.SMFIC_MAIL]


def _recipient(context: Context, address: bytes, *_options: bytes) -> int:
    connection = _connection(context)
    connection.session.recipient(address)
    return connection.replies[wire.SMFIC_RCPT]


def _header(context: Context, name: str, value: bytes) -> int:
    connection = _connection(context)
    connection.names.append(name.encode())
    connection.values.append(value)
    if len(connection.names) >= _HEADERS_AT_ONCE:
        connection.pass_headers_on()
    return connection.replies[wire.SMFIC_HEADER]


def _end_of_headers(context: Context) -> int:
    connection = _connection(context)
    connection.pass_headers_on()
    return connection.replies[wire.SMFIC_EOH]


def _body(context: Context, chunk: bytes) -> int:
    connection = _connection(context)
    connection.session.body(chunk)
    return connection.replies[wire.SMFIC_BODY]


def _abort(context: Context) -> int:
    connection = _connection(context)
    connection.pass_headers_on()
    connection.session.abort()
    return int(milter.CONTINUE)


def _macro(context: Context, name: str) -> str:
    try:
        return context.getsymval(name) or ""
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace")
