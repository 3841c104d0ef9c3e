from collections import Counter

import click

from nbmilter.cli import FAILED
from nbmilter.cli._options import MAIL_PATH, examples, json_option, with_settings
from nbmilter.cli._terminal import complain, print_counts
from nbmilter.config.settings import Settings
from nbmilter.labels import Label, Rule
from nbmilter.mail.printable import plain


@examples(
    "nbmilter learn --ham ~/Maildir --spam ~/Maildir/.Junk",
    "nbmilter learn --ham 2025.mbox.gz --ham 2026.mbox --spam junk/",
    "nbmilter learn --spam - < message.eml",
    "nbmilter learn --ham-id 4F2A81C0D3",
)
@click.option("--ham", multiple=True, type=MAIL_PATH, help="Good mail. May repeat.")
@click.option("--spam", multiple=True, type=MAIL_PATH, help="Spam. May repeat.")
@click.option("--ham-id", "ham_ids", multiple=True, metavar="ID", help="Good mail in the history.")
@click.option("--spam-id", "spam_ids", multiple=True, metavar="ID", help="Spam in the history.")
@json_option
@with_settings
def command(
    settings: Settings,
    ham: list[str],
    spam: list[str],
    ham_ids: list[str],
    spam_ids: list[str],
    as_json: bool,
) -> None:
    """Teach the model ham and spam.

    A PATH is a message, an mbox (also compressed), a Maildir, a folder of messages, or - for
    standard input. Learning a message again changes nothing, and the other label moves it.

    An ID is a queue id or a Message-ID. Teaching ham that way also makes its sender a
    correspondent of its recipients.
    """
    from nbmilter.cli._reading import MailReader
    from nbmilter.learning import teaching

    if not (ham or spam or ham_ids or spam_ids):
        raise click.UsageError("Give --ham PATH, --spam PATH, --ham-id ID or --spam-id ID.")
    reader, ids = MailReader(), {Label.HAM: ham_ids, Label.SPAM: spam_ids}
    records = {label: [teaching.recorded(settings, each) for each in ids[label]] for label in Label}
    paths = {Label.HAM: ham, Label.SPAM: spam}
    examples = {label: reader.examples(paths[label], label) for label in Label}
    taught = teaching.teach(settings, examples, records)
    reader.skipped += Counter({"given as both ham and spam": taught.contradicted})
    counts = {
        "learned": taught.learned,
        "already known": taught.already_known,
        "moved": taught.moved,
    }
    print_counts(counts, reader.skipped, reader.unwrapped, as_json)
    for record in records[Label.HAM]:
        is_trusted = record.author and settings.user_senders and record not in records[Label.SPAM]
        if is_trusted and not as_json:
            print(plain(f"{record.author} is now a correspondent of {', '.join(record.to)}"))
        if record.rule == Rule.BLOCK:
            complain(f"{record.id} was on a block list, which comes first: remove that entry too")
    if taught.surplus:
        complain(
            f"the model holds {settings.retrain.keep.at_most} lessons of each label, so "
            f"{taught.surplus} of yours stay in the ledger unused; to use them, raise "
            "retrain.keep.at_most"
        )
    if reader.skipped and not any(counts.values()):
        raise SystemExit(FAILED)
