"""The libmilter engine: pymilter's callbacks drive each connection's `Session`.

It uses pymilter's low-level module, where macros can be chosen. libmilter calls back from threads
of its own, and serves one socket in each process.
"""

import asyncio
import os
import socket
import threading
from typing import Any

import milter

from nbmilter.filter.decision import Action
from nbmilter.milter import wire
from nbmilter.milter.service import Service
from nbmilter.milter.session import Session

Context = Any  # pymilter has no types

# libmilter cannot acknowledge at once, and a reply to DATA saves a wait of 40 ms for that. Unless
# it is told where the headers end, it never answers a message that has none.
_STEPS = wire.WANTED_STEPS & ~sum(wire.STEPS[wire.SMFIC_DATA]) & ~wire.STEPS[wire.SMFIC_EOH][0]


class Engine:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._open: set[Session] = set()

    async def serve(self, listeners: list[socket.socket], stop: asyncio.Event) -> None:
        listener, *others = listeners
        for other in others:
            other.close()
        listener.setblocking(False)  # or an accept that another worker won would hold the socket
        milter.setconn(f"fd:{listener.fileno()}")
        milter.setbacklog(socket.SOMAXCONN)
        milter.set_flags(wire.ABILITIES)
        milter.set_exception_policy(milter.CONTINUE)  # any other hangs a step that has no reply
        milter.set_connect_callback(_connect)
        milter.set_envfrom_callback(_mail)
        milter.set_envrcpt_callback(_recipient)
        milter.set_header_callback(_header)
        milter.set_eoh_callback(lambda context: _state(context)[1][wire.SMFIC_EOH])
        milter.set_body_callback(_body)
        milter.set_eom_callback(self._end)
        milter.set_abort_callback(_abort)
        milter.set_close_callback(self._close)
        milter.register("nbmilter", negotiate=self._negotiate, data=lambda _: milter.CONTINUE)
        # On the main thread, libmilter would take over the signals.
        library = threading.Thread(target=milter.main, daemon=True)
        library.start()
        while library.is_alive() and not stop.is_set():
            await asyncio.sleep(0.25)
        # Stopping libmilter would end its sessions, so it is given a socket that nobody can call.
        with socket.socket(socket.AF_UNIX) as nowhere:
            nowhere.bind("")
            nowhere.listen()
            nowhere.setblocking(False)
            os.dup2(nowhere.fileno(), listener.fileno())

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
        context.setpriv((session, replies))
        self._service.meters.connections.inc()
        return int(milter.CONTINUE)

    def _end(self, context: Context) -> int:
        outcome = _state(context)[0].end(_macro(context, "i"))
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
            self._open.discard(_state(context)[0])
            self._service.meters.connections.inc(-1)
        return int(milter.CONTINUE)


def _state(context: Context) -> tuple[Session, dict[bytes, int]]:
    """The connection's session, and the reply that each step is owed."""
    state: tuple[Session, dict[bytes, int]] = context.getpriv()
    return state


def _connect(context: Context, _name: str, family: int, peer: Any) -> int:
    session, replies = _state(context)
    address, port = peer[:2] if isinstance(peer, tuple) else ("", 0)
    session.connect(address, port, is_unix=family == socket.AF_UNIX)
    return replies[wire.SMFIC_CONNECT]


def _mail(context: Context, sender: bytes, *_options: bytes) -> int:
    session, replies = _state(context)
    session.mail(sender, _macro(context, "{auth_authen}"))
    return replies[wire.SMFIC_MAIL]


def _recipient(context: Context, address: bytes, *_options: bytes) -> int:
    session, replies = _state(context)
    session.recipient(address)
    return replies[wire.SMFIC_RCPT]


def _header(context: Context, name: str, value: bytes) -> int:
    session, replies = _state(context)
    session.headers([name.encode()], [value])
    return replies[wire.SMFIC_HEADER]


def _body(context: Context, chunk: bytes) -> int:
    session, replies = _state(context)
    session.body(chunk)
    return replies[wire.SMFIC_BODY]


def _abort(context: Context) -> int:
    _state(context)[0].abort()
    return int(milter.CONTINUE)


def _macro(context: Context, name: str) -> str:
    try:
        return context.getsymval(name) or ""
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace")
