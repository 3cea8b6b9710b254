"""The address to listen on."""

import errno
import socket
import time
from argparse import ArgumentTypeError
from typing import NamedTuple
from urllib.parse import urlsplit

from django.core.management import CommandError

LOOPBACK = "127.0.0.1"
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
            return socket.create_server(address, family=family, backlog=2048)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise CommandError(f"cannot listen on {address}: {error.strerror.partition(' (')[0]}.") from None
            if time.monotonic() > deadline:
                raise CommandError(f"{address} is in use. Stop what holds it, or pick another with --bind.") from None
        time.sleep(0.1)
