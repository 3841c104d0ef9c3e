"""The CPU that the worst message takes to score, beside an average one."""

import time
from functools import partial

from benchmarks.table import Row, side_by_side
from nbmilter.filter.scanner import Scanner
from nbmilter.mail.message import parse
from nbmilter.mailboxes import reading
from nbmilter.store import model_file
from tests import hostile


def measure(corpus, settings):
    scanner = Scanner(settings, model_file.load(settings.state))

    def cost(messages):
        raws = [reading.gather([message], "").raw for message in messages]
        return side_by_side(partial(_milliseconds, scanner, raws))[0]

    worst, name = max((cost([shape(b"some text")]), name) for name, shape in hostile.SHAPES.items())
    average = cost(message for _, message in corpus)
    yield Row(f"the worst message built ({name})", "ms", worst, average, "the average", 500)


def _milliseconds(scanner, raws):
    started = time.process_time()
    for raw in raws:
        scanner.judge(parse(raw))
    return (time.process_time() - started) / len(raws) * 1000
