"""The two ways in which published figures cut a text into words."""

import re

from nbmilter.evaluation.extra import needs_extra
from nbmilter.evaluation.models.base import Options

# The published figures depend on tabs and line breaks being deleted too.
NOT_PLAIN = re.compile("[^a-z0-9 \N{NO-BREAK SPACE}]")
SCIKIT_LEARN_WORD = re.compile(r"\b\w\w+\b")


def words(text: str, options: Options) -> list[str]:
    if options.words == "plain":
        found = NOT_PLAIN.sub("", text.lower()).split()
    else:
        found = SCIKIT_LEARN_WORD.findall(text.lower())
    return [word for word in found if word not in options.stop_words]


def english_stop_words() -> frozenset[str]:
    with needs_extra("the English stop words"):
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
    return frozenset(ENGLISH_STOP_WORDS)
