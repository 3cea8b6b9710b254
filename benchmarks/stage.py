"""What the benchmarks of a real `exactsend serve` share."""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from exactsend.testing.http import FakeHttp, Request
from tests.backends import Postgres, Redis
from tests.servers import PATIENCE_SECONDS, Caller, Installation, Person


@contextmanager
def installed(actions: str, *, embedded: bool = False, **env: str) -> Iterator[Installation]:
    """An installation with these action types, not yet started, on a PostgreSQL and a Redis of its own."""
    with ExitStack() as stack:
        if not embedded:
            env["DATABASE_URL"] = stack.enter_context(Postgres()).url
            env["CELERY_BROKER_URL"] = stack.enter_context(Redis()).url
        server = Installation(Path(stack.enter_context(tempfile.TemporaryDirectory())), **env)
        stack.callback(server.kill)
        server.define(actions)
        yield server


def timed(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


class Provider(FakeHttp):
    """Notes when each target's first request arrived."""

    def __init__(self, *, delay: float = 0, port: int = 0) -> None:
        self._came: dict[str, Future[float]] = {}
        super().__init__(delay=delay, port=port, on_arrival=self._note)

    def arrival(self, target: str) -> float:
        """Waits for it. The time is that of `time.time()`."""
        return self._came.setdefault(target, Future()).result(PATIENCE_SECONDS)

    def _note(self, request: Request) -> None:
        with suppress(InvalidStateError):
            self._came.setdefault(request.path.rpartition("/")[2], Future()).set_result(time.time())


def fetch(caller: Caller, path: str) -> bytes:
    reply = caller.get(path)
    assert reply.status_code == 200, f"{path}: {reply.status_code} {reply.text[-500:]}"
    return reply.content


def button(person: Person, proposal: Mapping[str, Any], decision: str = "approve") -> Callable[[], float]:
    """A button of the review page, ready to be pressed. Pressing it returns the time at which that began."""
    fields = {"csrfmiddlewaretoken": person.cookies["csrftoken"], "digest": proposal["revision"]["digest"]}

    def press() -> float:
        start = time.time()
        reply = person.post(proposal["review_url"], data=fields | {"decision": decision}, allow_redirects=False)
        assert reply.is_redirect, reply.text[:5000]
        return start

    return press
