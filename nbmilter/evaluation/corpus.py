"""Labelled examples in a fixed order: mail, short texts or rows of numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbmilter.classifier import example
from nbmilter.classifier.example import Example
from nbmilter.errors import Error
from nbmilter.evaluation.measures import Flags, Floats
from nbmilter.mail.excerpt import Raw
from nbmilter.mail.message import Message, parse
from nbmilter.mailboxes import pool


class CorpusMessage(NamedTuple):
    source: str
    raw: Raw
    example: Example


@dataclass(frozen=True)
class Messages:
    messages: list[CorpusMessage]

    @property
    def examples(self) -> list[Example]:
        return [each.example for each in self.messages]

    @cached_property
    def texts(self) -> list[str]:
        """The subject and visible text of each message."""
        messages = map(self.message, range(len(self.messages)))
        return [f"{message.header('subject')} {message.text}" for message in messages]

    def message(self, position: int) -> Message:
        return parse(self.messages[position].raw)

    def caption(self, position: int) -> str:
        return self.message(position).header("subject")


@dataclass(frozen=True)
class Texts:
    texts: list[str]

    @cached_property
    def examples(self) -> list[Example]:
        def extract(position: int) -> Example:
            return example.of_message(self.message(position), body_digest=b"")

        return list(pool.parallel(extract, range(len(self.texts))))

    def message(self, position: int) -> Message:
        """The text as the body of a mail."""
        body = self.texts[position].encode()
        return parse(Raw(b"Content-Type: text/plain; charset=utf-8\n\n" + body))

    def caption(self, position: int) -> str:
        return self.texts[position]


@dataclass(frozen=True)
class Numbers:
    values: Floats
    columns: list[str]

    def caption(self, position: int) -> str:
        return " ".join(f"{value:g}" for value in self.values[position])


Content = Messages | Texts | Numbers


@dataclass(frozen=True)
class Corpus:
    is_spam: Flags
    sources: list[str]
    content: Content

    def followed_by(self, other: "Corpus") -> "Corpus":
        is_spam = np.append(self.is_spam, other.is_spam)
        return Corpus(is_spam, self.sources + other.sources, _joined(self.content, other.content))


def _joined(first: Content, second: Content) -> Content:
    match first, second:
        case Messages(messages), Messages(more_messages):
            return Messages(messages + more_messages)
        case Texts(texts), Texts(more_texts):
            return Texts(texts + more_texts)
        case Numbers(values, columns), Numbers(more, others) if columns == others:
            return Numbers(np.vstack([values, more]), columns)
    raise Error("the training and test tables must have the same columns, in the same order")
