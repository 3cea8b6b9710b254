"""The two clients. Each only carries out the steps that `api` yields."""

import time
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Iterator
from datetime import datetime
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx2

from exactsend_client import api
from exactsend_client.connection import Connection, Steps
from exactsend_client.models import Proposal

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(call: Callable[Concatenate[Connection, P], Steps[T]]) -> Callable[Concatenate["Client", P], T]:
    @wraps(call)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(call(self._server, *args, **kwargs))

    return method


def _awaited(
    call: Callable[Concatenate[Connection, P], Steps[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @wraps(call)
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(call(self._server, *args, **kwargs))

    return method


class Client:
    """A service's way into one server. Threads may share it.

    `url` and `token` default to EXACTSEND_URL and EXACTSEND_TOKEN. `transport` is for a proxy or a private CA.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 60,
        retries: int = 2,
        transport: httpx2.BaseTransport | None = None,
    ) -> None:
        self._server = Connection(url, token, timeout=timeout, retries=retries)
        # A bare transport has no redirects, cookies, retries or proxies from the environment.
        self._transport = transport or httpx2.HTTPTransport()

    action_types = _blocking(api.action_types)
    propose = _blocking(api.propose)
    propose_many = _blocking(api.propose_many)
    get = _blocking(api.get)
    find = _blocking(api.find)
    wait = _blocking(api.wait)
    revise = _blocking(api.revise)
    cancel = _blocking(api.cancel)
    execute = _blocking(api.execute)
    reconcile = _blocking(api.reconcile)
    payload = _blocking(api.payload)
    events = _blocking(api.events)
    receipt = _blocking(api.receipt)

    def proposals(
        self,
        *,
        status: str | Collection[str] | None = None,
        type: str | None = None,  # noqa: A002
        group: str | None = None,
        created_after: datetime | None = None,
        created_before: datetime | None = None,
    ) -> Iterator[Proposal]:
        """This service's proposals, newest first and without drafts. Pages are fetched as they are needed."""
        query = api.filters(status, type, group, created_after, created_before)
        while True:
            page = self._run(api.page(self._server, query))
            yield from page.results
            if page.next_cursor is None:
                return
            query["cursor"] = page.next_cursor

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self._server.url!r})"

    def _run(self, steps: Steps[T]) -> T:
        try:
            step = next(steps)
            while True:
                if not isinstance(step, httpx2.Request):
                    time.sleep(step)
                    step = next(steps)
                    continue
                try:
                    reply = self._transport.handle_request(step)
                    reply.read()
                except httpx2.RequestError as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(reply)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]


class AsyncClient:
    """`Client`, with every call awaited."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 60,
        retries: int = 2,
        transport: httpx2.AsyncBaseTransport | None = None,
    ) -> None:
        self._server = Connection(url, token, timeout=timeout, retries=retries)
        self._transport = transport or httpx2.AsyncHTTPTransport()

    action_types = _awaited(api.action_types)
    propose = _awaited(api.propose)
    propose_many = _awaited(api.propose_many)
    get = _awaited(api.get)
    find = _awaited(api.find)
    wait = _awaited(api.wait)
    revise = _awaited(api.revise)
    cancel = _awaited(api.cancel)
    execute = _awaited(api.execute)
    reconcile = _awaited(api.reconcile)
    payload = _awaited(api.payload)
    events = _awaited(api.events)
    receipt = _awaited(api.receipt)

    async def proposals(
        self,
        *,
        status: str | Collection[str] | None = None,
        type: str | None = None,  # noqa: A002
        group: str | None = None,
        created_after: datetime | None = None,
        created_before: datetime | None = None,
    ) -> AsyncIterator[Proposal]:
        """This service's proposals, newest first and without drafts. Pages are fetched as they are needed."""
        query = api.filters(status, type, group, created_after, created_before)
        while True:
            page = await self._run(api.page(self._server, query))
            for proposal in page.results:
                yield proposal
            if page.next_cursor is None:
                return
            query["cursor"] = page.next_cursor

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        return f"AsyncClient({self._server.url!r})"

    async def _run(self, steps: Steps[T]) -> T:
        import anyio  # Here, so that programs which use only `Client` start faster.

        try:
            step = next(steps)
            while True:
                if not isinstance(step, httpx2.Request):
                    await anyio.sleep(step)
                    step = next(steps)
                    continue
                try:
                    reply = await self._transport.handle_async_request(step)
                    await reply.aread()
                except httpx2.RequestError as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(reply)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
