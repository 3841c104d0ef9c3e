"""Steady mail through a real Postfix, to see what a fault does to it."""

import email
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

from tests import samples

MOST_MESSAGES = 20_000


@contextmanager
def mail_load(postfix, senders=2):
    """Send while the block runs. Then hold that all of it arrived, each with its own verdict.

    Yields a list that is then filled with the verdicts in order, None for one that passed by.
    """
    stop, numbers, verdicts = threading.Event(), count(), []

    def send():
        sent = []
        while not stop.is_set() and (number := next(numbers)) < MOST_MESSAGES:
            label = ("ham", "spam")[number % 2]
            marked = f"X-Sent: {number} {label}\n".encode() + samples.message(label, number % 200)
            reply = postfix.send(marked)
            assert reply.code == 250, reply
            sent.append(number)
            time.sleep(0.05)
        return sent

    with ThreadPoolExecutor(senders) as pool:
        sending = [pool.submit(send) for _ in range(senders)]
        try:
            postfix.delivered(5)
            yield verdicts
            postfix.delivered(len(postfix.delivered()) + 10)
        finally:
            stop.set()
    sent = sorted(number for sender in sending for number in sender.result())
    found = sorted(map(_verdict_on, postfix.delivered(len(sent))))
    assert [number for number, _, _ in found] == sent
    assert all(verdict in (label, "error", None) for _, label, verdict in found)
    verdicts += [verdict for _, _, verdict in found]


def _verdict_on(path):
    message = email.message_from_bytes(path.read_bytes())
    number, label = message["X-Sent"].split()
    verdict = re.match(r"verdict=(\w+)", message.get("X-NBMilter", ""))
    return int(number), label, verdict and verdict[1]
