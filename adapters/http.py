"""One HTTP request on one fresh connection, with no redirect, retry or proxy.

A pooled connection can be closed by the peer just as it is reused, and that looks the same as a lost reply. A fresh one
costs a handshake, and in return each failure is either proof that nothing was sent or honest doubt.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from http.client import HTTPException, HTTPResponse
from socket import socket
from typing import Any, cast
from urllib.parse import SplitResult, urlsplit

from adapters import jsontext
from adapters.base import CannotTell, Deadline, NotSent, Refused
from adapters.wire import Wire, excerpt

LONGEST_REPLY = 32 * 2**20
_CHUNK = 2**16
_LONGEST_PAUSE = timedelta(days=1)


@dataclass(frozen=True)
class Reply:
    """A complete reply. Header names are in lower case, and `body` is only as much as was to be kept."""

    status: int
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def retry_after(self) -> timedelta | None:
        """The pause that the provider asked for, in seconds or as a date, up to a day."""
        value = self.headers.get("retry-after", "").strip()
        try:
            if value.isdecimal():
                return timedelta(seconds=min(float(value), _LONGEST_PAUSE.total_seconds()))
            until = parsedate_to_datetime(value)
            pause = until.replace(tzinfo=until.tzinfo or UTC) - datetime.now(UTC)
        except (ValueError, OverflowError):
            return None
        return min(max(pause, timedelta(0)), _LONGEST_PAUSE)

    def json(self) -> dict[str, Any]:
        """The body as a JSON object, or an empty one if it is anything else."""
        try:
            value = jsontext.loads(self.body)
        except ValueError:
            return {}
        return value if isinstance(value, dict) else {}

    def raise_unless_accepted(self, secrets: Iterable[str] = (), *, said: str | None = None) -> None:
        """Raise what the status proves, quoting `said` or else the body, less `secrets`."""
        if self.ok:
            return
        words = excerpt(said or self.body, secrets)
        message = f"HTTP {self.status}: {words}" if words else f"HTTP {self.status}"
        if self.status in (401, 429):
            raise NotSent(message, retry_after=self.retry_after)
        if 400 <= self.status < 500 and self.status != 408:
            raise Refused(message)
        if 300 <= self.status < 400:
            raise CannotTell(f"HTTP {self.status}: a redirect, which is never followed.")
        raise CannotTell(message, retry_after=self.retry_after)


def request(
    method: str,
    url: str,
    *,
    deadline: Deadline,
    headers: Mapping[str, str] | None = None,
    body: bytes = b"",
    last_check: Callable[[], None] | None = None,
    ca_file: str | None = None,
    keep: int = _CHUNK,
) -> Reply:
    """Send once, and return the reply whatever its status, with the first `keep` bytes of its body.

    Raises `NotSent` if no byte of the request left, and `CannotTell` if no complete reply came by the deadline.
    `last_check` runs between connecting and the first byte.
    """
    parts = urlsplit(url)
    head = _head(method, parts, headers or {}, len(body))
    with _connect(parts, deadline, ca_file) as wire:
        if last_check:
            last_check()
        try:
            written = _write(wire, head, body)
            reply = _read(wire, method, keep)
        except OSError as error:
            raise CannotTell(f"No complete reply came: {error}.") from error
        except (HTTPException, ValueError) as error:
            raise CannotTell("The reply was cut short or is not HTTP.") from error
    if reply.ok and not written:
        raise CannotTell(f"HTTP {reply.status} came before the whole request had been read.")
    return reply


def _head(method: str, url: SplitResult, headers: Mapping[str, str], length: int) -> bytes:
    path = f"{url.path or '/'}?{url.query}" if url.query else url.path or "/"
    lines = [f"{method} {path} HTTP/1.1", f"Host: {url.netloc.rpartition('@')[2]}", "Connection: close"]
    if not any(name.lower() == "user-agent" for name in headers):
        lines.append("User-Agent: exactsend")
    if method != "GET":
        lines.append(f"Content-Length: {length}")
    lines += [f"{name}: {value}" for name, value in headers.items()]
    if " " in path or not all(line.isascii() and line.isprintable() for line in lines):
        raise NotSent("The URL or a header holds a character that HTTP cannot carry.")
    return "\r\n".join([*lines, "", ""]).encode()


def _connect(url: SplitResult, deadline: Deadline, ca_file: str | None) -> Wire:
    if url.scheme not in ("http", "https") or not url.hostname:
        raise NotSent("The URL must start with http:// or https:// and a host.")
    secure = url.scheme == "https"
    wire = None
    try:
        wire = Wire.connect(url.hostname, url.port or (443 if secure else 80), deadline, budget=LONGEST_REPLY)
        if secure:
            wire.start_tls(url.hostname, ca_file)
    except (OSError, ValueError) as error:
        if wire:
            wire.close()
        raise NotSent(f"No connection to {url.hostname}: {error}.") from error
    return wire


def _write(wire: Wire, head: bytes, body: bytes) -> bool:
    """False if the peer hung up early. It may have said why first, as with 401 or 413, so its reply is still read."""
    try:
        # One packet for a small request, and no copy of a large one.
        for data in (head + body,) if len(body) < _CHUNK else (head, body):
            wire.sendall(data)
    except TimeoutError:
        raise
    except OSError:
        return False
    return True


def _read(wire: Wire, method: str, keep: int) -> Reply:
    with HTTPResponse(cast(socket, wire), method=method) as response:
        response.begin()
        while response.status in (102, 103):
            # http.client skips no interim reply but 100, and starts again only once it has forgotten the headers.
            response.headers = None  # type: ignore[assignment]
            response.begin()
        body = response.read(keep)
        while response.read(_CHUNK):
            pass
        if response.length:
            raise HTTPException("The body is shorter than its Content-Length.")
        return Reply(response.status, {name.lower(): value for name, value in response.getheaders()}, body)
