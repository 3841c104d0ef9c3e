"""Reading the messages that `learn` and `forget` are given."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from nbmilter.classifier.example import Example
from nbmilter.cli._terminal import complain, progress
from nbmilter.labels import Label
from nbmilter.mailboxes import labelled


class MailReader(labelled.Tally):
    def __init__(self) -> None:
        super().__init__(lambda file: complain(f"skipped {file.source}: {file.reason}"))

    def examples(self, paths: Sequence[str], label: Label | None = None) -> Iterator[Example]:
        found, skipped = None, self.skipped.total()
        each = labelled.each_example(paths, label, attrgetter("example"), self)
        for found in progress(each, "Reading"):
            yield found
        if paths and not found and self.skipped.total() == skipped:
            complain(f"no messages in {', '.join(paths)}")
