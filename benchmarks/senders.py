"""What 10,000 users' senders and long lists cost, for docs/speed.md."""

import random
import tempfile
import time
from functools import partial
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path

from benchmarks import mail, milter
from benchmarks.table import HEADING, Row, side_by_side, timed
from nbmilter.learning import senders_update
from nbmilter.learning.senders import Kind, Sign
from nbmilter.mail import sender
from tests.filter.deciding import mail_from
from tests.mail.reading import read
from tests.servers.base import wait_until
from tests.servers.daemon import Daemon

USERS, SENDERS, ENTRIES = 10_000, 1000, 50_000


def user(number):
    return f"user{number}@example.org"


def fill(site, real_senders):
    """A third of the real senders are each user's correspondents, and a few are junked."""
    chance, now = random.Random(1), time.time()
    with senders_update.writing(site.settings) as ledger:
        for first in range(0, USERS, 500):
            update = senders_update.Update()
            for name in map(user, range(first, first + 500)):
                update.mailboxes.add(name)
                update.add_sealed(name, f"alias.{name}", int(now))
                known = chance.sample(real_senders, len(real_senders) // 3)
                known += [f"someone{n}@client{n}.example" for n in range(SENDERS - len(known))]
                for number, each in enumerate(known):
                    kind = Kind.WRITTEN_TO if number % 10 else Kind.JUNKED
                    update.add(name, each, Sign(kind, number, int(now), now))
            update.record(ledger)
    networks = [f"{IPv4Address(10 << 24 | n << 8)}/{25 + n % 8}" for n in range(ENTRIES // 2)]
    networks += [f"{IPv6Address(0x20010DB8 << 96 | n << 80)}/56" for n in range(ENTRIES // 2)]
    forms = ("pest{}@example.com", "pest{}.example", "*.pest{}.example")
    (site.folder / "networks").write_text("\n".join(networks))
    (site.folder / "senders").write_text("\n".join(forms[n % 3].format(n) for n in range(ENTRIES)))
    site.configure(block={"networks": "./networks", "senders": "./senders"})


def main():
    with tempfile.TemporaryDirectory() as folder:
        bare, full, unseen = mail.twin_sites(folder)
        fill(full, sorted({str(sender.of(read(message))) for message in unseen}))
        with Daemon(bare) as without, Daemon(full) as daemon:
            servers = [(each.listen, [each.child.process.pid]) for each in (daemon, without)]
            chance = random.Random(2)

            def envelope():
                return {"recipients": [user(chance.randrange(USERS))]}

            measures = [partial(milter.cpu, unseen, server, envelope) for server in servers]
            print(HEADING)
            print(Row("CPU", "µs", *side_by_side(*measures, rounds=15), "with none", 1.1))
            files = sum(path.stat().st_blocks for path in Path(full.state, "senders").iterdir())
            more = milter.memory(servers[0][1]) - milter.memory(servers[1][1])
            print(Row("more memory, with every file", "MB", more + files / 1953, 200, "limit", 1))
            print(Row("from a letter to its reply", "s", _pickup(daemon), 60, "a minute", 1))
        print(f"\n`senders --user`: {timed(full.run, 'senders', '--user', user(1))():.2f} s")
        print(f"Ledger: {(full.state / 'ledger.sqlite').stat().st_size / 1e6:.0f} MB")


def _pickup(daemon):
    reply, started = mail_from("new@client.example"), time.perf_counter()
    daemon.ask(mail_from(user(1)), login=user(1), recipients=["new@client.example"])
    wait_until(lambda: daemon.stamp(reply, recipients=[user(1)]).override)
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
