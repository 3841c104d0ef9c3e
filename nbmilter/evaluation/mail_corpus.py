"""Corpora of mail, read as `learn` reads it: from an index file, or from paths of ham and spam."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nbmilter.classifier import example
from nbmilter.classifier.features import Field
from nbmilter.errors import Error, UnreadableError
from nbmilter.evaluation.corpus import Corpus, CorpusMessage, Messages
from nbmilter.evaluation.rows import SPAM_OR_NOT, is_label, keyword, read_text
from nbmilter.labels import Label
from nbmilter.mail.excerpt import Raw
from nbmilter.mailboxes import batch, labelled, pool, reading
from nbmilter.mailboxes.batch import Skipped
from nbmilter.mailboxes.labelled import Tally

_INDEX_LINE = re.compile(r"([^\s,;]+)[\s,;]+(.+)")
_BLANK = example.Example(example.Copy(b"", 0, b"", b"", len(Field), b""), b"")


def read_index(index: Path, tally: Tally) -> Corpus:
    """Each line is one message, in order. One that is no mail keeps its place, with no features."""
    entries = _entries(index)
    messages = []
    for found in pool.parallel(_read_one, [path for _, path in entries]):
        if isinstance(found, Skipped):
            tally.skip(found)
            messages.append(CorpusMessage(found.source, Raw(b""), _BLANK))
        else:
            tally.unwrapped.update([found.wrapper] if found.wrapper else ())
            messages.append(_corpus_message(found))
    return _corpus([is_spam for is_spam, _ in entries], messages)


def read_paths(ham: Sequence[str], spam: Sequence[str], tally: Tally) -> Corpus:
    """In order of arrival, and each message once, so that none is scored after it is taught."""
    messages: dict[bytes, CorpusMessage] = {}
    labels: dict[bytes, set[bool]] = {}
    for label, paths in (Label.HAM, ham), (Label.SPAM, spam):
        for found in labelled.each_example(paths, label, _corpus_message, tally):
            messages.setdefault(found.example.copy.digest, found)
            labels.setdefault(found.example.copy.digest, set()).add(label is Label.SPAM)
    for digest in [digest for digest, given in labels.items() if len(given) > 1]:
        tally.skip(Skipped(messages.pop(digest).source, "given as both ham and spam"))
    ordered = sorted(
        messages.values(), key=lambda x: (x.example.copy.arrived, x.example.copy.digest)
    )
    return _corpus([True in labels[message.example.copy.digest] for message in ordered], ordered)


def _entries(index: Path) -> list[tuple[bool, str]]:
    entries = []
    for number, line in enumerate(map(str.strip, read_text(index).split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        entry = _INDEX_LINE.fullmatch(line)
        if not entry or not is_label(entry[1]):
            raise Error(f"{index}, line {number}: write 'ham PATH' or 'spam PATH'")
        if not (path := index.parent / entry[2]).is_file():
            raise Error(f"{index}, line {number}: no file {path}. Paths are relative to the index")
        entries.append((SPAM_OR_NOT[keyword(entry[1])], str(path)))
    return entries


def _read_one(path: str) -> labelled.Found | Skipped:
    try:
        found = batch.attempt(labelled.found_in, next(reading.read(path, split=False)))
        return found if isinstance(found, Skipped) else found[0]
    except UnreadableError as reason:
        return Skipped(path, str(reason))


def _corpus_message(found: labelled.Found) -> CorpusMessage:
    return CorpusMessage(found.mail.source, found.mail.raw, found.example)


def _corpus(is_spam: list[bool], messages: list[CorpusMessage]) -> Corpus:
    if not messages:
        raise Error("found no messages to evaluate")
    return Corpus(np.array(is_spam), [message.source for message in messages], Messages(messages))
