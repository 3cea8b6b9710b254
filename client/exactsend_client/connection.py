"""Talking to one server: its address, the token, its clock, and when a request may be repeated.

Nothing here does I/O. A generator yields a request to send or the seconds to sleep, and `clients` obeys it.
"""

import os
import random
import re
import time
from collections.abc import Generator, Mapping
from http import HTTPStatus
from typing import Any, TypeVar

import httpx2
import msgspec

from exactsend_client import errors, wire

T = TypeVar("T")
Steps = Generator[httpx2.Request | float, httpx2.Response, T]

_NOTHING_LEFT_THE_HOST = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
# Two clocks drift apart by less than the margin while a reading is fresh.
_READING_LASTS_MS = 300_000
_CLOCK_MARGIN_MS = 500
_LONGEST_RETRY_PAUSE = 10.0


class Connection:
    def __init__(self, url: str | None, token: str | None, *, timeout: float, retries: int) -> None:
        self.url = _base_url(os.environ.get("EXACTSEND_URL", "") if url is None else url)
        self.timeout, self._retries = timeout, retries
        self._token = _Token(os.environ.get("EXACTSEND_TOKEN", "") if token is None else token)
        self._server_time = (0, 0)  # As the last reply gave it, and this host's time when that reply arrived.

    def server_now(self) -> Steps[int]:
        """The server's time in milliseconds, a little early, so that a window from "now" is open on arrival."""
        if not 0 <= _host_now() - self._server_time[1] < _READING_LASTS_MS:
            yield from self.call("GET", "action-types/")
        reading, read_at = self._server_time
        return reading + _host_now() - read_at - _CLOCK_MARGIN_MS

    def call(
        self,
        method: str,
        path: str,
        *,
        body: object = None,
        query: Mapping[str, Any] | None = None,
        key: str | None = None,
        etag: str | None = None,
        repeatable: bool = True,
        once_within: float | None = None,
    ) -> Steps[httpx2.Response]:
        """Every attempt is the same request. One that is not `repeatable` is tried again only if it never left."""
        timeout = min(self.timeout, once_within or self.timeout)
        headers = {b"Content-Type": b"application/json"}
        if key:
            headers[b"Idempotency-Key"] = wire.key_header(key)
        if etag:
            headers[b"If-None-Match"] = etag.encode()
        request = httpx2.Request(
            method,
            f"{self.url}/api/v1/{path}",
            params=query,
            content=None if body is None else wire.dumps(body),
            headers=[(b"Authorization", self._token.header), *headers.items()],
            extensions={"timeout": dict.fromkeys(("connect", "read", "write", "pool"), timeout)},
        )
        attempt, may_have_arrived = 0, False
        while True:
            try:
                return (yield from self._attempt(request))
            except errors.Unavailable as error:
                error.may_have_arrived = may_have_arrived = may_have_arrived or error.may_have_arrived
                error.key = key
                if once_within or attempt >= self._retries or (may_have_arrived and not repeatable):
                    raise
                pause = error.retry_after or spread(0.25 * 2**attempt)
            yield min(pause, _LONGEST_RETRY_PAUSE)
            attempt += 1

    def read(self, reply: httpx2.Response, shape: type[T]) -> T:
        try:
            return wire.loads(reply.content, shape)
        except msgspec.DecodeError as error:
            raise errors.UnexpectedReply(f"{self.url} gave a reply that this client cannot read: {error}") from None

    def _attempt(self, request: httpx2.Request) -> Steps[httpx2.Response]:
        try:
            reply = yield request
        except httpx2.RequestError as error:
            cause = self._token.hide(f"{type(error).__name__}: {error}".rstrip(": "))
            if isinstance(error, _NOTHING_LEFT_THE_HOST):
                message = f"Cannot connect to {self.url} ({cause}). Check the URL, and that the server is running."
                raise errors.Unavailable(message, may_have_arrived=False) from None
            raise errors.Unavailable(f"{self.url} gave no complete reply ({cause}).") from None
        status, stamp = reply.status_code, reply.headers.get("Exactsend-Time", "")
        if stamp.isdecimal():
            self._server_time = (int(stamp), _host_now())
            if reply.is_success or status == HTTPStatus.NOT_MODIFIED:
                return reply
        raise self._error_in(reply)

    def _error_in(self, reply: httpx2.Response) -> errors.ExactsendError:
        status, problem = reply.status_code, _problem_in(reply)
        if problem and reply.is_client_error:
            return errors.from_problem(problem)
        said = f"{self.url} answered {status} {reply.reason_phrase}".rstrip() + _gist(reply, problem)
        said = self._token.hide(said)[:500]
        if reply.is_server_error or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
            advice = "" if problem else " The server may be down behind a proxy."
            return errors.Unavailable(f"{said}.{advice}", retry_after=retry_after(reply))
        if "Location" in reply.headers:
            return errors.UnexpectedReply(f"{said}. The token never follows a redirect: give the final URL.")
        return errors.UnexpectedReply(f"{said}. That is not exactsend's API: check the URL, and any proxy on the way.")


class _Token:
    """Keeps the token out of reprs, and so out of error trackers that record local variables."""

    def __init__(self, given: str) -> None:
        self._text = re.sub(r"(?i)^bearer\s+", "", given.strip())
        if not self._text:
            raise ValueError(
                "There is no token. Pass token= or set EXACTSEND_TOKEN; `exactsend add_service` makes one."
            )
        if not re.fullmatch(r"[\w.~+/=-]+", self._text, re.ASCII):
            raise ValueError("The token has a character that no token has, such as a space or a quote. Copy it again.")
        self.header = f"Bearer {self._text}".encode()

    def hide(self, text: str) -> str:
        return text.replace(self._text, "[token]")


def retry_after(reply: httpx2.Response) -> float | None:
    seconds = reply.headers.get("Retry-After", "")
    return float(seconds) if seconds.isdecimal() else None


def spread(seconds: float) -> float:
    """A little longer, by chance, so that clients which started together do not stay in step."""
    return seconds * random.uniform(1, 1.25)


def _host_now() -> int:
    return time.time_ns() // 1_000_000


def _base_url(given: str) -> str:
    if not given.strip():
        raise ValueError("There is no URL. Pass the server's address, or set EXACTSEND_URL.")
    try:
        url = httpx2.URL(given.strip())
    except httpx2.InvalidURL:
        url = httpx2.URL()
    is_address = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16
    if not is_address or url.userinfo or url.query or url.fragment:
        # The text is not repeated, because it may hold a password or be the token in the wrong place.
        raise ValueError("The URL must look like https://approvals.example.com, with no password or query.")
    return str(url).rstrip("/").removesuffix("/api/v1")


def _problem_in(reply: httpx2.Response) -> dict[str, Any] | None:
    if not reply.headers.get("Content-Type", "").startswith("application/problem+json"):
        return None
    try:
        problem = wire.loads(reply.content, dict[str, Any])
    except msgspec.DecodeError:
        return None
    return problem if problem.keys() >= {"code", "status", "detail"} and isinstance(problem["code"], str) else None


def _gist(reply: httpx2.Response, problem: dict[str, Any] | None) -> str:
    if problem:
        return f" ({problem['code']}): {problem['detail']}".rstrip(".")
    if location := reply.headers.get("Location"):
        return f", pointing to {location}"
    if title := re.search(r"<title[^>]*>([^<]+)", reply.text[:10_000], re.IGNORECASE):
        return f" with a web page titled {' '.join(title[1].split())!r}"
    return ""
