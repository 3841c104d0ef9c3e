import json
import os
import sys
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import click

from nbmilter.cli import FAILED
from nbmilter.cli._options import MAIL_PATH, SOCKET, examples, json_option, with_settings
from nbmilter.cli._terminal import complain
from nbmilter.config.settings import Settings
from nbmilter.config.values import Address
from nbmilter.errors import Error
from nbmilter.labels import Rule, Verdict
from nbmilter.mail import stamp
from nbmilter.mail.printable import plain

if TYPE_CHECKING:
    from nbmilter.mail.stored import Mail

_MANY = 2000  # messages, for which it pays to work out all the evidence first


class _Finding(NamedTuple):
    verdict: Verdict
    text: str


@examples(
    "nbmilter check message.eml && echo ham",
    "nbmilter check --json ~/Maildir archive.mbox.gz",
    "nbmilter check --via inet:127.0.0.1:8895 - < message.eml",
)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=MAIL_PATH)
@click.option("--via", type=SOCKET, metavar="SOCKET", help="Ask the daemon that listens here.")
@click.option(
    "--to", "recipients", multiple=True, metavar="ADDRESS", help="With --via, a recipient."
)
@json_option
@with_settings
def command(
    settings: Settings, paths: list[str], via: Address | None, recipients: list[str], as_json: bool
) -> None:
    """Score messages.

    A PATH is as for `learn`. The exit status is 1 for a single message that is spam, 2 or more
    for any error, and otherwise 0.
    """
    from nbmilter.mailboxes import batch

    if recipients and not via:
        raise click.UsageError("--to goes with --via.")
    judge = _by_daemon(via, recipients, as_json) if via else _by_model(settings, paths, as_json)
    verdicts: Counter[Verdict] = Counter()
    for finding in batch.each_message(paths, judge):
        if isinstance(finding, batch.Skipped):
            verdicts[Verdict.ERROR] += 1
            complain(f"{finding.source}: {finding.reason}")
        else:
            verdicts[finding.verdict] += 1
            sys.stdout.write(f"{finding.text}\n")
    if not verdicts:
        raise Error("no messages found")
    if verdicts[Verdict.ERROR]:
        raise SystemExit(FAILED)
    raise SystemExit(int(verdicts.total() == verdicts[Verdict.SPAM] == 1))


def _by_model(settings: Settings, paths: list[str], as_json: bool) -> Callable[["Mail"], _Finding]:
    import numpy as np

    from nbmilter.filter.scanner import Scanner
    from nbmilter.mail.message import parse
    from nbmilter.store import model_file

    scanner = Scanner(settings, model_file.load(settings.state))
    if len(paths) > _MANY or any(map(os.path.isdir, paths)):
        scanner.model.counts.ratios = np.concatenate(list(scanner.model.counts.all_evidence()))

    def judge(mail: "Mail") -> _Finding:
        message = parse(mail.raw).as_the_daemon_saw_it()
        judged = scanner.judge(message, rule=Rule.GTUBE if message.is_gtube else None)
        return _describe(mail.source, judged, as_json)

    return judge


def _by_daemon(
    address: Address, recipients: list[str], as_json: bool
) -> Callable[["Mail"], _Finding]:
    from nbmilter.milter.client import NOBODY, Client

    def judge(mail: "Mail") -> _Finding:
        with Client(address) as client:
            answer = client.ask(mail.raw.data, recipients=recipients or [NOBODY])
        judged = stamp.read(answer.header(stamp.HEADER))
        if not judged or judged.verdict is Verdict.ERROR:
            raise Error(f"{address} gave {mail.source} no verdict; its log says why")
        refusals = {"rejected": answer.refusal, "quarantined": answer.quarantine}
        extras = dict(answer.added) | {name: text for name, text in refusals.items() if text}
        return _describe(mail.source, judged, as_json, extras)

    return judge


def _describe(
    source: str, judged: stamp.Stamp, as_json: bool, answer: dict[str, str] | None = None
) -> _Finding:
    verdict, score, probability = judged.verdict, judged.score, judged.probability
    if as_json:
        facts = {"source": source, "verdict": verdict, "score": score, "probability": probability}
        extras = {"limit": judged.limit, "answer": answer}
        return _Finding(verdict, json.dumps(facts | {k: v for k, v in extras.items() if v}))
    lines = [f"{source}: {verdict}, score {score:.1f}, probability {probability:.4f}"]
    lines += [f"  {name}: {value}" for name, value in (answer or {}).items()]
    return _Finding(verdict, "\n".join(map(plain, lines)))
