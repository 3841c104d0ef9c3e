"""The protocol, with no sockets."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbmilter.classifier.bayes import Counts
from nbmilter.classifier.model import Model
from nbmilter.config.settings import Settings
from nbmilter.filter.decision import Filter
from nbmilter.milter import session
from nbmilter.milter.conversation import Conversation
from nbmilter.milter.wire import ProtocolError, packet
from tests.milter.packets import OFFER, STEPS, offer

RULES = Filter(Settings(), Model(Counts()))
WHOLE = b"".join(STEPS)


def talk(*chunks):
    outcomes = []
    conversation = Conversation(session.Session(lambda: RULES), outcomes.append)
    return b"".join(map(conversation.receive, chunks)), outcomes


def test_a_message_whole_and_byte_by_byte():
    answer, [outcome] = talk(WHOLE)
    assert answer.endswith(b"verdict=untrained; score=0.00; probability=0.5000; model=none; "
                           b"received=0; lacks=message-id\0" + packet(b"c"))  # fmt: skip
    assert (outcome.queue_id, outcome.removals) == ("Q1", [("X-NBMilter", 1)])
    assert talk(*(WHOLE[at : at + 1] for at in range(len(WHOLE))))[0] == answer


def test_a_server_that_cannot_do_without_replies_gets_them():
    answer, _ = talk(offer(steps=0), *STEPS[1:])
    assert answer.count(packet(b"c")) == len([step for step in STEPS if step[4:5] in b"CMRLNBE"])


def test_a_failure_is_marked_and_delivered(monkeypatch):
    monkeypatch.setattr(session, "parse", lambda raw: 1 / 0)
    answer, [outcome] = talk(WHOLE)
    assert b"verdict=error" in answer
    assert answer.endswith(packet(b"c"))
    assert isinstance(outcome.decision.failure, ZeroDivisionError)


@pytest.mark.parametrize(
    "data",
    [
        b"GET / HTTP/1.1\r\n",
        bytes(5),
        STEPS[1],
        packet(b"L", b"a\0b\0"),
        packet(b"O", b"short"),
        offer(abilities=0),
        OFFER + packet(b"?"),
        OFFER + packet(b"L", b"no ends"),
        OFFER + packet(b"C", b"host\0"),
    ],
)
def test_bad_input_is_a_protocol_error(data):
    with pytest.raises(ProtocolError):
        talk(data)


COMMANDS = st.sampled_from([bytes([letter]) for letter in b"ABCDEHKLMNOQRTU"])
PACKETS = st.sampled_from(STEPS) | st.builds(packet, COMMANDS, st.binary(max_size=30))


@given(st.lists(PACKETS, max_size=20).map(b"".join), st.integers(0, 400))
def test_any_packets_give_one_answer_however_they_are_cut(data, at):
    def result(*chunks):
        with suppress(ProtocolError):
            answer, outcomes = talk(OFFER, *chunks)
            assert not any(outcome.decision.failure for outcome in outcomes)
            return answer
        return None

    assert result(data) == result(data[:at], data[at:])
