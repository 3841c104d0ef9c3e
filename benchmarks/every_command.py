"""Times each command at a site of the usual size and of ten times that, for docs/speed.md."""

import tempfile

from benchmarks import history, mail
from benchmarks.table import timed
from tests import samples
from tests.command import Site
from tests.learning.office import FILED, Office, stamped
from tests.monitoring.helpdesk import Helpdesk

USERS, MESSAGES, RECORDS = 20, 4000, 100_000
COMMANDS = (
    "status",
    "doctor",
    "explain FILE",
    "senders --user USER",
    "history --id ID",
    "history --to ADDRESS",
    "history --verdict spam --json",
    "report --html PAGE",
    "lessons",
    "lessons --each",
    "retrain --spool-only",
    "retrain",
    "learn --spam FILE",
    "learn --ham-id ID",
    "forget --user USER",
    "rollback",
    "rebuild",
    "backup BACKUP",
    "restore --replace BACKUP",
    "forget --user USER --erase",
)


def fill(office, corpus, scale):
    """Mailboxes that have been learned from, and a history."""
    for number, (label, message) in enumerate(mail.stretched(corpus, MESSAGES * scale)):
        place = (".Junk", "S" + FILED) if label == "spam" else ("", "S")
        office.put(stamped(message, label), *place, f"user{number % (USERS * scale)}", 4)
        if number % 5000 == 4999:  # a night takes only so many
            office.site.run("retrain")
    office.site.run("retrain")
    with Helpdesk(office.site) as desk:
        for _, message in corpus[-500:]:
            desk.send(message)
    history.stretch(office.site, RECORDS * scale)


def measure(corpus, scale):
    with tempfile.TemporaryDirectory() as folder:
        office = Office(site := Site(folder))
        fill(office, corpus, scale)
        with Helpdesk(site) as desk:
            queue_id, delivered = desk.receive()
            desk.flushed()
            files = {"FILE": next(site.save([delivered]).iterdir()), "ID": queue_id}
            files |= {"BACKUP": site.folder / "backup", "PAGE": site.folder / "page.html"}
            files |= {"USER": "user1", "ADDRESS": "user1@example.org"}
            office.report("junk", stamped(samples.spam(1)[0], "ham"), user="user2")
            for line in COMMANDS:
                words = [files.get(word, word) for word in line.split()]
                yield timed(site.run, *words, exits=(0, 2) if line == "doctor" else (0,))()


def main():
    with tempfile.TemporaryDirectory() as folder:
        corpus = mail.read_corpus(mail.unpack_corpus(folder))
    columns = [list(measure(corpus, scale)) for scale in (1, 10)]
    print("| Command | Usual | Ten times |\n|---|---|---|")
    for line, usual, large in zip(COMMANDS, *columns, strict=True):
        print(f"| `{line}` | {usual:.1f} s | {large:.1f} s |")


if __name__ == "__main__":
    main()
