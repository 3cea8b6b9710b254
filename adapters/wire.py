"""One TCP connection under one total deadline, with no signals and no watchdog thread."""

import io
import ipaddress
import os
import re
import socket
import ssl
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote

from adapters.base import Deadline

_EXCERPT = 200
# A shorter secret, such as a tenant's number, turns up by chance inside references, which `verify` needs whole.
_DISTINCTIVE = 5


class Wire(io.RawIOBase):
    """A connection that stands in for a socket in `http.client` and `smtplib`.

    A socket's timeout starts anew with each byte, so a dripping peer could hold it for ever. Here each call gets only
    the time that is left, and all reads together get `budget` bytes. Every failure is an `OSError`.
    """

    def __init__(self, connected: socket.socket, deadline: Deadline, budget: int) -> None:
        self._socket = connected
        self._budget = budget
        self.deadline = deadline

    @classmethod
    def connect(cls, host: str, port: int, deadline: Deadline, *, budget: int) -> "Wire":
        addresses = _resolve(host, port, deadline)
        failure = OSError("the host has no address")
        for tried, (family, address) in enumerate(addresses):
            try:
                # An address that swallows packets must leave time for the others.
                return cls(_dial(family, address, _time_left(deadline) / (len(addresses) - tried)), deadline, budget)
            except OSError as error:
                failure = error
        raise failure

    def start_tls(self, host: str, ca_file: str | None) -> None:
        self._socket = tls_context(ca_file).wrap_socket(self._timed(), server_hostname=host)

    def sendall(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._timed().send(rest) :]

    def readinto(self, buffer: Any) -> int:
        count = self._timed().recv_into(buffer)
        self._budget -= count
        if self._budget < 0:
            raise OSError("the reply does not end")
        return count

    def readable(self) -> bool:
        return True

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def close(self) -> None:
        self._socket.close()
        super().close()

    def _timed(self) -> socket.socket:
        self._socket.settimeout(_time_left(self.deadline))
        return self._socket


@cache
def tls_context(ca_file: str | None) -> ssl.SSLContext:
    """Verify against `ca_file`, or else the system's authorities. Loading those takes longer than a send."""
    return ssl.create_default_context(cafile=ca_file)


def is_loopback(host: str) -> bool:
    """Judged by the name alone, so that no DNS answer can lift the need for TLS."""
    address = ip_literal(host)
    return address.is_loopback if address else host == "localhost"


@lru_cache(maxsize=256)
def ip_literal(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def redact(text: str, secrets: Iterable[str]) -> str:
    # A provider may quote the token of "Bearer token" alone.
    pieces = {piece for secret in secrets for piece in (secret, *secret.split()[-1:]) if piece}
    # It may also come back as it stood in a URL, or in JSON.
    forms = {
        form for piece in pieces for form in (piece, quote(piece, "", errors="replace"), piece.replace("/", "\\/"))
    }
    for form in sorted(forms, key=len, reverse=True):
        if len(form) >= _DISTINCTIVE:
            text = text.replace(form, "[secret]")
        else:
            text = re.sub(rf"(?<![^\W_]){re.escape(form)}(?![^\W_])", "[secret]", text)
    return text


def excerpt(said: bytes | str, secrets: Iterable[str] = ()) -> str:
    """A provider's words as one short printable line. Secrets go first, because the cut could leave half of one."""
    text = redact(said.decode(errors="replace") if isinstance(said, bytes) else said, secrets)
    line = " ".join("".join(char if char.isprintable() else " " for char in text[: 10 * _EXCERPT]).split())
    return line if len(line) <= _EXCERPT else f"{line[:_EXCERPT]}…"


def _time_left(deadline: Deadline) -> float:
    if seconds := deadline.remaining():
        return seconds
    raise TimeoutError("timed out")


def _dial(family: int, address: Any, timeout: float) -> socket.socket:
    dialled = socket.socket(family, socket.SOCK_STREAM)
    try:
        # Without this, a short last write such as SMTP's final dot waits 40 ms for an acknowledgement.
        dialled.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        dialled.settimeout(timeout)
        dialled.connect(address)
    except OSError:
        dialled.close()
        raise
    return dialled


def _resolve(host: str, port: int, deadline: Deadline) -> list[tuple[int, Any]]:
    if address := ip_literal(host):
        return [(socket.AF_INET if address.version == 4 else socket.AF_INET6, (host, port))]
    try:
        lookup = _resolvers(os.getpid(), host).submit(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM)
    except RuntimeError as error:
        raise OSError("no thread could be started to look up the host's name") from error
    try:
        return [(family, found) for family, _, _, _, found in lookup.result(deadline.remaining())]
    except TimeoutError:
        lookup.cancel()
        raise TimeoutError("looking up the host's name timed out") from None


@lru_cache(maxsize=256)
def _resolvers(process: int, host: str) -> ThreadPoolExecutor:
    """`getaddrinfo` takes no timeout, so it runs on threads that can be left behind.

    They are kept for each host, so that one dead name server holds up nobody else, and for each process, because
    threads do not survive a fork.
    """
    return ThreadPoolExecutor(max_workers=8, thread_name_prefix="resolver")
