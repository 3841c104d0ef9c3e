"""systemd's two small protocols, sd_notify(3) and sd_listen_fds(3). Without it they do nothing."""

import os
import socket
from contextlib import suppress

_FIRST_PASSED = 3


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        address = f"\0{address[1:]}" if address[0] == "@" else address
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(state.encode(), socket.MSG_DONTWAIT, address)


def passed_sockets() -> list[socket.socket]:
    is_ours = os.environ.get("LISTEN_PID") == str(os.getpid())
    count = int(os.environ.get("LISTEN_FDS", 0)) if is_ours else 0
    return [socket.socket(fileno=_FIRST_PASSED + number) for number in range(count)]
