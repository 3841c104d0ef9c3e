"""What the private Postfix and Sendmail share: sending mail in and reading what was delivered."""

import contextlib
import re
import smtplib
import socket
from typing import NamedTuple

from tests.servers.base import free_port, is_listening, scratch_folder

DOMAIN = "example.org"
SENDER = "sender@example.net"
RECIPIENT = f"alice@{DOMAIN}"


class Reply(NamedTuple):
    code: int
    text: str


class Connection(smtplib.SMTP):
    """One SMTP connection, which carries any number of messages."""

    def __init__(self, port, source="127.0.0.1"):
        super().__init__("127.0.0.1", port, "mail.example.net", 60, (source, 0))
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.ehlo()

    def submit(self, message, sender=SENDER, to=(RECIPIENT,)):
        """Return the reply to the message, or the first refusal on the way to it."""
        code, text = self.mail(sender)
        for recipient in to:
            if code == 250:
                code, text = self.rcpt(recipient)
        if code == 250:
            code, text = self.data(re.sub(rb"\r?\n", b"\r\n", message))
        else:
            self.rset()
        return Reply(code, text.decode())


class MailServer:
    """A context manager. A subclass has `_start`, `connect` and `held`."""

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.folder = stack.enter_context(scratch_folder(type(self).__name__.lower()))
            self.port = free_port()
            self.maildir = self.folder / "mail" / "Maildir"
            self.child = stack.enter_context(self._start())
            self.child.wait_until(lambda: is_listening(self.port))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def log(self):
        return self.child.output()

    def send(self, message, sender=SENDER, to=(RECIPIENT,), **client):
        """Send one message on a connection of its own. `client` is passed to `connect`."""
        with self.connect(**client) as connection:
            return connection.submit(message, sender, to)

    def delivered(self, count=1, timeout=60):
        """Wait for `count` deliveries in all, and return every delivered file, oldest first."""

        def files():
            return list(self.maildir.glob("new/*"))

        self.child.wait_until(lambda: len(files()) >= count, f"{count} deliveries", timeout)
        return sorted(files(), key=lambda path: path.stat().st_mtime_ns)

    def deliver(self, message, **envelope):
        """Send one message that must be accepted, and return it as it was delivered."""
        before = set(self.delivered(0))
        reply = self.send(message, **envelope)
        assert reply.code == 250, reply
        return (set(self.delivered(len(before) + 1)) - before).pop().read_bytes()
