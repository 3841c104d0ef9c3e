"""The sockets that the mail server connects to."""

import errno
import shutil
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nbmilter.config.settings import Settings
from nbmilter.daemon import systemd
from nbmilter.errors import Error


@contextmanager
def listening(settings: Settings) -> Iterator[list[socket.socket]]:
    """The sockets that systemd passed, or else a new one at `listen`."""
    try:
        listeners = systemd.passed_sockets() or [
            (_unix if settings.listen.path else _tcp)(settings)
        ]
    except (OSError, LookupError) as error:
        raise Error(f"cannot listen on {settings.listen}: {error}") from None
    with ExitStack() as stack:
        for listener in map(stack.enter_context, listeners):
            listener.setblocking(False)  # since another worker may accept first
            if listener.family != socket.AF_UNIX:
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # it is inherited
                # The mail server speaks first, so there is no need to wake before it has.
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 1)
        yield listeners


def _tcp(settings: Settings) -> socket.socket:
    host, port = settings.listen.host, settings.listen.port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server(
        (host, port), family=family, backlog=socket.SOMAXCONN, dualstack_ipv6=host == "::"
    )


def _unix(settings: Settings) -> socket.socket:
    path = Path(settings.listen.path)
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:  # nobody has it any more
                path.unlink()
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    path.chmod(settings.socket.mode)
    if settings.socket.group:
        shutil.chown(path, group=settings.socket.group)
    listener.listen(socket.SOMAXCONN)
    return listener
