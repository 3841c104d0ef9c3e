"""What the history costs the daemon, and a million records cost the commands, for docs/speed.md."""

import random
import tempfile
import time
from functools import partial

import msgspec
from msgspec.structs import replace

from benchmarks import mail, milter
from benchmarks.retrain import with_peak
from benchmarks.table import HEADING, Row, side_by_side
from nbmilter.labels import Label
from nbmilter.monitoring import history
from tests.servers.daemon import Daemon

RECORDS, SEGMENTS = 1_000_000, 1000


def stretch(site, count=RECORDS):
    """The daemon's own records, repeated over 13 days among 10,000 users, beside another filter."""
    real, chance = list(history.read(site.settings, history.Record))[:5000], random.Random(1)
    folder, start = history.folder(site.settings), time.time() - 13 * 86400
    for path in history.segments(site.settings):
        path.unlink()
    for segment in range(SEGMENTS):
        numbers = range(segment * count // SEGMENTS, (segment + 1) * count // SEGMENTS)
        records = [
            replace(
                chance.choice(real),
                at=start + number * 13 * 86400 / count,
                id=f"{number:010X}",
                to=[f"user{chance.randrange(10_000)}@example.org"],
                other=chance.choice([Label.HAM, Label.HAM, Label.SPAM]),
                key=chance.randbytes(16),
                segment="",
            )
            for number in numbers
        ]
        lines = msgspec.json.Encoder().encode_lines(records)
        (folder / f"{records[0].at:.3f}-1.jsonl").write_bytes(lines)


def main():
    with tempfile.TemporaryDirectory() as folder:
        site, bare, unseen = mail.twin_sites(folder)
        print(HEADING)
        with Daemon(site) as recording, Daemon(bare, history={"enabled": False}) as without:
            servers = [(each.listen, [each.child.process.pid]) for each in (recording, without)]
            used = side_by_side(*(partial(milter.cpu, unseen, each) for each in servers), rounds=21)
        print(Row("CPU with the history", "µs", *used, "without", 1.05))
        stretch(site)
        for words, limit in [
            (f"history --id {RECORDS // 2:010X}", 1),
            ("history --to user1@example.org", 1),
            ("history --from pat@client.example", 1),
            ("report", 10),
        ]:
            seconds, megabytes = with_peak(site.command(*words.split()))
            print(Row(f"`{words}`", "s", seconds, limit, "limit", 1))
            print(Row("its memory", "MB", megabytes, 200, "limit", 1))
        size = sum(path.stat().st_size for path in history.segments(site.settings))
        print(f"\nA record takes {size / RECORDS:.0f} bytes without its features.")


if __name__ == "__main__":
    main()
