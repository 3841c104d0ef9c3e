"""The filter's side of the milter protocol: bytes in, bytes out, and no I/O.

The result is the same however the input is cut up. Bad input raises ProtocolError.
"""

import struct
from collections.abc import Callable
from functools import lru_cache

from nbmilter.filter.decision import Action
from nbmilter.milter import wire
from nbmilter.milter.session import Outcome, Session
from nbmilter.milter.wire import LENGTH, Ability, ProtocolError, packet, strings

_CONTINUE = packet(wire.SMFIR_CONTINUE)
_AT_THE_TOP = LENGTH.pack(0)
_HEAD = struct.Struct(">Ic")


class Conversation:
    def __init__(self, session: Session, record: Callable[[Outcome], None]) -> None:
        self._session = session
        self._record = record
        self._partial = bytearray()
        self._awaited = 0
        self._replies: dict[bytes, bytes] = {}  # by step, once they are negotiated
        self._abilities = 0
        self._queue_id = ""
        self._login = ""
        self.is_over = False

    @property
    def has_negotiated(self) -> bool:
        """From then on, silence is normal: Postfix holds back even half a packet until DATA."""
        return bool(self._replies)

    def held_bytes(self) -> int:
        return len(self._partial) + self._session.held_bytes()

    def receive(self, data: bytes) -> bytes:
        if self._partial:
            self._partial += data
            if len(self._partial) < self._awaited:
                return b""
            data = bytes(self._partial)
            self._partial.clear()
        answer, start, size = b"", 0, len(data)
        headers: list[bytes] = []  # most packets are these, so each run goes on together
        self._awaited = _HEAD.size
        try:
            while size - start > 4:
                length, command = _HEAD.unpack_from(data, start)
                end = start + 4 + length
                if not 0 < length <= wire.MAX_PACKET:
                    raise ProtocolError(f"a packet of {length} bytes")
                if end > size:
                    self._awaited = 4 + length
                    break
                if command == wire.SMFIC_HEADER:
                    headers.append(data[start + 5 : end])
                else:
                    if headers:
                        answer += self._take_headers(headers)
                    answer += self._handle(command, data[start + 5 : end])
                start = end
            if headers:
                answer += self._take_headers(headers)
        except (ValueError, IndexError, KeyError, struct.error):
            raise ProtocolError(f"a malformed or untimely {command!r} packet") from None
        self._partial += data[start:]
        return answer

    def _take_headers(self, headers: list[bytes]) -> bytes:
        """Each is a name and a value. The list is left empty."""
        count, texts = len(headers), b"".join(headers).split(b"\0")
        headers.clear()
        if len(texts) != 2 * count + 1:
            raise ProtocolError("a malformed header")
        self._session.headers(texts[:-1:2], texts[1::2])
        return self._replies[wire.SMFIC_HEADER] * count

    def _handle(self, command: bytes, data: bytes) -> bytes:
        if command == wire.SMFIC_OPTNEG:
            return self._negotiate(data)
        if not self._replies:
            raise ProtocolError("no negotiation; is this a mail server?")
        match command:
            case wire.SMFIC_MACRO:
                self._read_macros(data)
            case wire.SMFIC_BODY:
                self._session.body(data)
            case wire.SMFIC_CONNECT:
                self._connect(data)
            case wire.SMFIC_MAIL:
                sender = data[: data.index(0)]
                self._session.mail(sender, self._login)
            case wire.SMFIC_RCPT:
                self._session.recipient(data[: data.index(0)])
            case wire.SMFIC_BODYEOB:
                return self._end(data)
            case wire.SMFIC_ABORT | wire.SMFIC_QUIT_NC:
                self._session.abort()
                self._forget_message()
            case wire.SMFIC_QUIT:
                self.is_over = True
            case _ if command not in wire.STEPS:
                raise ProtocolError(f"an unknown command {command!r}")
        return self._replies.get(command, b"")

    def _negotiate(self, offer: bytes) -> bytes:
        answer, self._abilities, self._replies = _agree(*wire.OPTIONS.unpack_from(offer))
        return answer

    def _read_macros(self, data: bytes) -> None:
        if data[:1] in (wire.SMFIC_MAIL, wire.SMFIC_DATA, wire.SMFIC_BODYEOB):
            items = data[1:].split(b"\0")
            macros = dict(zip(items[::2], items[1::2], strict=False))
            if queue_id := macros.get(b"i") or macros.get(b"{i}"):
                self._queue_id = queue_id[:64].decode(errors="replace")
            if data[:1] == wire.SMFIC_MAIL:
                self._login = macros.get(b"{auth_authen}", b"")[:320].decode(errors="replace")

    def _connect(self, data: bytes) -> None:
        rest = data[data.index(0) + 1 :]  # after the host name: family, port and address
        address = rest[3:100].rstrip(b"\0").decode(errors="replace")
        self._session.connect(address, int.from_bytes(rest[1:3]), is_unix=rest[0] == ord("L"))

    def _end(self, last_chunk: bytes) -> bytes:
        if last_chunk:
            self._session.body(last_chunk)
        outcome = self._session.end(self._queue_id)
        self._forget_message()
        self._record(outcome)
        return _answer(outcome, self._abilities)

    def _forget_message(self) -> None:
        self._queue_id = self._login = ""


@lru_cache(8)
def _agree(version: int, abilities: int, steps: int) -> tuple[bytes, int, dict[bytes, bytes]]:
    """The answer to an offer, the abilities agreed, and the reply that each step is owed."""
    if version < 2 or ~abilities & int(Ability.ADD_HEADERS | Ability.CHANGE_HEADERS):
        raise ProtocolError("the mail server does not let filters change headers")
    abilities, steps = abilities & wire.ABILITIES, steps & wire.WANTED_STEPS
    options = wire.OPTIONS.pack(min(version, wire.VERSION), abilities, steps)
    if abilities & Ability.CHOOSE_MACROS:
        options += b"".join(LENGTH.pack(at) + strings(names) for at, names in wire.MACROS.items())
    replies = {step: b"" if steps & mute else _CONTINUE for step, (_, mute) in wire.STEPS.items()}
    return packet(wire.SMFIC_OPTNEG, options), abilities, replies


def _answer(outcome: Outcome, abilities: int) -> bytes:
    decision = outcome.decision
    packets = [
        packet(wire.SMFIR_CHGHEADER, LENGTH.pack(at) + strings(name, ""))
        for name, at in outcome.removals
    ]
    packets += map(_insertion, reversed(decision.add))
    if decision.action is Action.QUARANTINE and abilities & Ability.QUARANTINE:
        packets.append(packet(wire.SMFIR_QUARANTINE, strings(decision.reason)))
    if decision.action is Action.REJECT:
        packets.append(
            packet(wire.SMFIR_REPLYCODE, strings(f"550 5.7.1 {wire.smtp_text(decision.reason)}"))
        )
    else:
        packets.append(_CONTINUE)
    return b"".join(packets)


@lru_cache(4096)  # all but the stamp recur
def _insertion(header: tuple[str, str]) -> bytes:
    return packet(wire.SMFIR_INSHEADER, _AT_THE_TOP + strings(*header))
