"""A daemon, the mail that it sees, and what its history then says."""

import itertools
import json

from tests.filter.deciding import mail_from
from tests.servers.base import wait_until
from tests.servers.daemon import Daemon

ANN, BOB, PAT = "ann@example.org", "bob@example.org", "pat@client.example"


def history(site, *options):
    return [
        json.loads(line) for line in site.run("history", "--json", *options).stdout.splitlines()
    ]


class Helpdesk(Daemon):
    _numbers = itertools.count(1)

    def receive(self, author=PAT, kind="ham", to=ANN, above=""):
        """The queue id of a new message, and the message as it would be delivered."""
        message = mail_from(author, kind, above)
        queue_id, answer = self.send(message, recipients=to.split())
        return queue_id, "".join(f"{n}: {v}\n" for n, v in answer.added).encode() + message

    def send(self, message, **envelope):
        queue_id = f"Q{next(self._numbers):05}"
        return queue_id, self.ask(message, queue_id=queue_id, **envelope)

    def flushed(self):
        """Return once the history has all that came before."""
        marker = self.send(b"\n", login="nobody")[0].encode()
        files = self.site.state / "history"
        wait_until(lambda: any(marker in path.read_bytes() for path in files.glob("*.jsonl")))
