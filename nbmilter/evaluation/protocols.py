"""Which messages a model is taught, and which it is then asked about.

No protocol scores a message with a model that has been taught it. Whatever is random depends only
on the seed, and both sides of a split keep the corpus's order.
"""

from dataclasses import dataclass

import numpy as np

from nbmilter.errors import Error
from nbmilter.evaluation.measures import Flags, Integers, has_both_labels


@dataclass(frozen=True)
class Round:
    """A fresh model learns the messages at `train`, then scores those at `test`."""

    train: Integers
    test: Integers


@dataclass(frozen=True)
class Protocol:
    description: str
    rounds: list[Round] | None  # None is online: score each message, then teach it


ONLINE = Protocol("online", None)


def pair(is_spam: Flags, training: int) -> Protocol:
    """The first `training` messages teach, and the rest test."""
    return _holding_out("train and test", is_spam, [np.arange(training, len(is_spam))])


def split(is_spam: Flags, share: float, seed: int) -> Protocol:
    """That share of each label is held out."""
    held = [members[: round(share * len(members))] for members in _shuffled(is_spam, seed)]
    return _holding_out(f"{100 * share:g}% held out", is_spam, [np.concatenate(held)])


def folds(is_spam: Flags, count: int, seed: int) -> Protocol:
    """Every message is held out once, and each fold has its share of both labels."""
    if count > len(is_spam):
        raise Error(f"{len(is_spam)} messages cannot make {count} folds: ask for fewer")
    deck = np.concatenate(_shuffled(is_spam, seed))
    return _holding_out(f"{count}-fold", is_spam, [deck[fold::count] for fold in range(count)])


def with_noise(is_spam: Flags, share: float, seed: int) -> Flags:
    """The labels to teach: exactly that share of them is wrong."""
    # A stream of its own, or the wrong labels would follow the messages that a split holds out.
    order = np.random.default_rng([seed, 1]).permutation(len(is_spam))
    return is_spam ^ (order < round(share * len(is_spam)))


def _shuffled(is_spam: Flags, seed: int) -> list[Integers]:
    random = np.random.default_rng(seed)
    return [random.permutation(np.flatnonzero(label)) for label in (~is_spam, is_spam)]


def _holding_out(description: str, is_spam: Flags, tests: list[Integers]) -> Protocol:
    everything = np.arange(len(is_spam))
    rounds = [Round(np.setdiff1d(everything, test), np.sort(test)) for test in tests]
    if not all(len(each.test) and has_both_labels(is_spam[each.train]) for each in rounds):
        raise Error(
            f"too few messages ({description}): "
            "there must be both ham and spam to teach, and something left to test"
        )
    return Protocol(description, rounds)
