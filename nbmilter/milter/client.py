"""Plays the mail server, to ask a running milter about a message."""

import re
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from nbmilter.config.values import Address
from nbmilter.errors import Error
from nbmilter.milter import wire
from nbmilter.milter.wire import LENGTH, packet, strings

OUTSIDE = "192.0.2.1"  # kept for documentation, so that no site trusts it
NOBODY = "check@server.invalid"

_OFFER = wire.OPTIONS.pack(wire.VERSION, 0x1FF, 0xFFFFF)
_HEADER = re.compile(rb"([!-9;-~]+)[ \t]*: ?(.*(?>(?:\n[ \t].*)*))\n?")
_REFUSALS = {
    wire.SMFIR_REJECT: "550 5.7.1 rejected",
    wire.SMFIR_TEMPFAIL: "451 4.7.1 try again later",
    wire.SMFIR_DISCARD: "discarded",
}


@dataclass
class Answer:
    added: list[tuple[str, str]] = field(default_factory=list)  # from the top
    removed: list[tuple[str, int]] = field(default_factory=list)
    refusal: str = ""
    quarantine: str = ""

    def header(self, name: str) -> str:
        return dict(self.added).get(name, "")


class Client:
    """One connection, which can carry many messages. Its failures are Errors."""

    def __init__(
        self, address: Address, client: str = OUTSIDE, port: int = 25025, timeout: float = 30
    ) -> None:
        self._address = address
        self._unsent: list[bytes] = []
        try:
            self.socket = connect(address, timeout)
        except OSError as error:
            raise Error(f"cannot reach a milter at {address}: {error.strerror or error}") from None
        self._reader = self.socket.makefile("rb")
        self._unsent.append(packet(wire.SMFIC_OPTNEG, _OFFER))
        command, data = self._exchange()
        if command != wire.SMFIC_OPTNEG or len(data) < wire.OPTIONS.size:
            raise Error(f"{address} is not a milter")
        self._steps: int = wire.OPTIONS.unpack_from(data)[2]
        family = b"6" if ":" in client else b"4"
        self._step(
            wire.SMFIC_CONNECT,
            strings("client.invalid") + family + port.to_bytes(2) + strings(client),
        )
        self._step(wire.SMFIC_HELO, strings("client.invalid"))

    def ask(self, message: bytes, **envelope: Any) -> Answer:
        self.begin(message, **envelope)
        return self.finish()

    def begin(
        self,
        message: bytes,
        sender: str = wire.PROBE,
        recipients: tuple[str, ...] = (NOBODY,),
        login: str = "",
        queue_id: str = "check",
    ) -> None:
        """Send all of a message but its end."""
        macros = strings("i", queue_id) + (strings("{auth_authen}", login) if login else b"")
        self._unsent.append(packet(wire.SMFIC_MACRO, wire.SMFIC_MAIL + macros))
        self._step(wire.SMFIC_MAIL, strings(f"<{sender}>"))
        for recipient in recipients:
            self._step(wire.SMFIC_RCPT, strings(f"<{recipient}>"))
        self._step(wire.SMFIC_DATA)
        message, at = message.replace(b"\r\n", b"\n"), 0
        while header := _HEADER.match(message, at):
            value = header[2][: wire.MAX_BODY_CHUNK - 1000].replace(b"\0", b"")
            self._step(wire.SMFIC_HEADER, b"%s\0%s\0" % (header[1], value))
            at = header.end()
        self._step(wire.SMFIC_EOH)
        body = message[at:].removeprefix(b"\n").replace(b"\n", b"\r\n")
        for start in range(0, len(body), wire.MAX_BODY_CHUNK):
            self._step(wire.SMFIC_BODY, body[start : start + wire.MAX_BODY_CHUNK])

    def finish(self) -> Answer:
        self._unsent.append(packet(wire.SMFIC_BODYEOB))
        answer = Answer()
        while True:
            command, data = self._exchange()
            indexed = command in (wire.SMFIR_INSHEADER, wire.SMFIR_CHGHEADER)
            name, value, *_ = (data[4 * indexed :] + b"\0").decode(errors="replace").split("\0")
            if command in (wire.SMFIR_INSHEADER, wire.SMFIR_ADDHEADER):
                answer.added.insert(0 if indexed else len(answer.added), (name, value))
            elif command == wire.SMFIR_CHGHEADER:
                answer.removed.append((name, LENGTH.unpack_from(data)[0]))
            elif command == wire.SMFIR_QUARANTINE:
                answer.quarantine = name
            elif command in (
                wire.SMFIR_CONTINUE,
                wire.SMFIR_ACCEPT,
                wire.SMFIR_REPLYCODE,
                *_REFUSALS,
            ):
                answer.refusal = _REFUSALS.get(command, name.replace("%%", "%"))
                return answer

    def abort(self) -> None:
        self._unsent.append(packet(wire.SMFIC_ABORT))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self.socket, self._reader, suppress(OSError):
            self.socket.sendall(packet(wire.SMFIC_QUIT))

    def _step(self, command: bytes, data: bytes = b"") -> None:
        left_out, no_reply = wire.STEPS[command]
        if not self._steps & left_out:
            self._unsent.append(packet(command, data))
            if not self._steps & no_reply:
                self._exchange()

    def _exchange(self) -> tuple[bytes, bytes]:
        """Send what is waiting, and read one packet."""
        try:
            if self._unsent:
                self.socket.sendall(b"".join(self._unsent))
                self._unsent.clear()
            length = int.from_bytes(self._reader.read(4))
            data = self._reader.read(length) if length <= wire.MAX_PACKET else b""
        except OSError as error:
            raise Error(f"no answer from {self._address}: {error.strerror or error}") from None
        if not data or len(data) < length:
            raise Error(f"{self._address} closed the connection, or is not a milter")
        return data[:1], data[1:]


def connect(address: Address, timeout: float) -> socket.socket:
    if address.path:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(timeout)
        connection.connect(address.path)
    else:
        connection = socket.create_connection((address.host, address.port), timeout)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection
