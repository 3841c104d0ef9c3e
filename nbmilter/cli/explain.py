from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from nbmilter.cli._options import MAIL_PATH, examples, json_option, with_settings
from nbmilter.cli._terminal import complain, print_json, print_table
from nbmilter.config.settings import Settings
from nbmilter.errors import Error, UnreadableError
from nbmilter.mail.printable import plain

if TYPE_CHECKING:
    from nbmilter.mail.message import Message


@examples("nbmilter explain message.eml", "nbmilter explain --json --top 25 - < message.eml")
@click.argument("path", type=MAIL_PATH)
@click.option(
    "--to",
    "recipients",
    multiple=True,
    metavar="ADDRESS",
    help="The recipient, if not the one in X-Original-To or Delivered-To. May repeat.",
)
@click.option("--top", default=10, type=click.IntRange(min=0), help="Clues shown either way.")
@json_option
@with_settings
def command(settings: Settings, path: str, recipients: list[str], top: int, as_json: bool) -> None:
    """Show why one message gets its score, and which step decides.

    The shares add up to the score. The counts of a clue are in lessons of full weight.
    """
    from nbmilter.classifier.explanation import Explanation, explain
    from nbmilter.filter.decision import Filter
    from nbmilter.filter.policy import Envelope
    from nbmilter.filter.scanner import FIXED, Scanner
    from nbmilter.mail import address
    from nbmilter.mail.message import parse
    from nbmilter.mailboxes import reading
    from nbmilter.store import model_file

    try:
        mail, *others = islice(reading.read(path), 2)
    except UnreadableError as reason:
        raise Error(f"{path}: {reason}") from None
    if others:
        raise Error(f"{path} holds several messages, and `explain` takes one")
    model, message = model_file.load(settings.state), parse(mail.raw).as_the_daemon_saw_it()
    recipients = recipients or [message.header("x-original-to") or message.header("delivered-to")]
    envelope = Envelope(
        is_relayed=bool((stamp := message.stamp) and stamp.via),
        sender=address.normal(message.header("return-path")),
        recipients=list(map(address.normal, recipients)),
    )
    decision = Filter(settings, model).decide(envelope, message)
    judged = decision.stamp
    assert judged
    if decision.failure:
        complain(f"a step was left out: {decision.failure}")
    if judged.override in FIXED or not Scanner(settings, model).is_trained:
        shares, clues = Explanation({judged.override or judged.verdict: judged.score}, [])
    else:
        shares, clues = explain(model, message)
        if judged.override:
            shares[judged.override] = judged.score - sum(shares.values())
    towards = {
        "spam": [clue for clue in clues[::-1][:top] if clue.share > 0],
        "ham": [clue for clue in clues[:top] if clue.share < 0],
    }
    rule, then = judged.override or "model", _on_delivery(settings, message)
    if as_json:
        result = {"verdict": judged.verdict, "score": judged.score, "rule": rule}
        evidence = {label: [clue._asdict() for clue in own] for label, own in towards.items()}
        details = {"probability": judged.probability, "fields": shares, "evidence": evidence}
        print_json({"source": path} | result | details | {"on_delivery": then})
        return
    if then:
        print(
            plain("On delivery: {verdict}, score {score:.2f}, decided by: {rule}".format_map(then))
        )
        print("Today: ", end="")
    print(f"{judged.verdict}, score {judged.score:.2f}, probability {judged.probability:.4f}")
    print(f"Decided by: {rule}\n")
    print_table(("Field", "Share"), shares.items())
    for label, own in towards.items():
        if own:
            print(f"\nTowards {label}")
            rows = [(clue.share, clue.ham, clue.spam, clue.field, clue.text) for clue in own]
            print_table(("Share", "In ham", "In spam", "Field", "Text"), rows)


def _on_delivery(settings: Settings, message: "Message") -> dict[str, Any] | None:
    """From the history if it still has the message, since a header leaves some steps unnamed."""
    from nbmilter.mail.outgoing import message_id
    from nbmilter.monitoring import history

    if not (stamp := message.stamp):
        return None
    facts = {"verdict": stamp.verdict, "score": stamp.score, "rule": stamp.override or "model"}
    if stamp.seal and (name := message_id(message)):
        for record in history.with_id(settings, name):
            if record.seal == stamp.seal:
                return facts | {
                    "score": record.score,
                    "rule": record.rule or "model",
                    "id": record.id,
                }
    return facts
