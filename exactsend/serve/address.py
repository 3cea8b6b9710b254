"""The address to listen on."""

import errno
import socket
import time
from argparse import ArgumentTypeError
from typing import NamedTuple
from urllib.parse import urlsplit

from django.core.management import CommandError

LOOPBACK = "127.0.0.1"
BACKLOG = 2048
# The children of a server that was just killed hold its port for a moment longer.
PORT_WAIT_SECONDS = 3


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"http://{self._replace(host=LOOPBACK) if self.host in {'0.0.0.0', '::'} else self}"


def parse(typed: str) -> Address:
    """HOST:PORT, or a port alone, which means loopback."""
    text = typed.strip().removeprefix("http://").rstrip("/")
    try:
        url = urlsplit(f"//:{text}" if text.isdigit() else f"//{text}")
        if url.port is not None and not url.path:
            return Address(url.hostname or LOOPBACK, url.port)
    except ValueError:
        pass
    raise ArgumentTypeError(f"{typed!r} is not HOST:PORT, such as 127.0.0.1:8000 or [::1]:8000")


def listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    deadline = time.monotonic() + PORT_WAIT_SECONDS
    while True:
        try:
            return socket.create_server(address, family=family, backlog=BACKLOG)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise CommandError(f"cannot listen on {address}: {str(error.strerror).partition(' (')[0]}.") from None
            if time.monotonic() > deadline:
                raise CommandError(f"{address} is in use. Stop what holds it, or pick another with --bind.") from None
        time.sleep(0.1)


def share(listener: socket.socket, count: int) -> list[socket.socket]:
    """`count` sockets on the listener's port, among which Linux deals out connections.

    On one socket, whichever process wakes first takes a whole burst of connections, and keeps them while others idle.
    Sharing starts only after the first was bound, so that a second server still finds the port in use.
    """
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    where, family = listener.getsockname(), listener.family
    others = [socket.create_server(where, family=family, backlog=BACKLOG, reuse_port=True) for _ in range(count - 1)]
    return [listener, *others]
