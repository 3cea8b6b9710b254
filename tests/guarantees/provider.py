"""A provider inside the test's process, at which a worker can be made to die or freeze."""

import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.db import connections

from adapters import jsontext
from approvals.lifecycle import advance, store
from approvals.lifecycle.desk import Desk
from approvals.lifecycle.intent import GRACE
from exactsend.actions import Absent, Accepted, Adapter, NotSent, Refused, Rendered, Verdict
from tests.cast import SECOND
from tests.servers import PATIENCE_SECONDS

TIMEOUT = 30 * SECOND
ABANDONED = TIMEOUT + GRACE + 1
"""How long after its start an open attempt is given up."""


class Killed(BaseException):
    """Like SIGKILL, it gets past every `except Exception`, and an open transaction is rolled back."""


def die(*_):
    raise Killed


def not_sent(_send):
    raise NotSent("Nobody is listening.")


def refuse(_send):
    raise Refused("The order is closed.")


def lose(_send):
    raise TimeoutError


class Provider(Adapter):
    """`before` and `after` hold what happens, in turn, on either side of each send's effect."""

    timeout = timedelta(milliseconds=TIMEOUT)

    def __init__(self, *, dedupes_for=None, recovers=False, verifies=False, **options):
        hooks = {"recover": self.find if recovers else None, "verify": self.compare if verifies else None}
        super().__init__(**hooks | options)
        self.dedupes_for = dedupes_for
        self.before, self.after = deque(), deque()
        self.requests, self.effects = [], []

    def render(self, action):
        return Rendered(jsontext.dumps(action.draft), {"to": action.target})

    def send(self, send):
        _next(self.before, send)
        self.take(send)
        _next(self.after, send)
        return Accepted("receipt-1")

    def take(self, send):
        self.requests.append(send.key)
        if not (self.dedupes_for and send.key in self.effects):
            self.effects.append(send.key)

    def find(self, send):
        return Accepted("receipt-1") if send.key in self.effects else Absent()

    def compare(self, send, *, replayed):
        return Verdict(send.key in self.effects)


def _next(script, send):
    if script and (happening := script.popleft()):
        happening(send)


class Mortal(Desk):
    """A worker that dies at its `point`: 0 is before its first database step, 1 after it, 2 before the second."""

    def __init__(self, point):
        self.left = point

    def submit(self, step, item):
        self._pass()
        result = super().submit(step, item)
        self._pass()
        return result

    def _pass(self):
        self.left -= 1
        if self.left < 0:
            die()


def work_on(case, desk=None):
    """What a worker does with one piece of due work. Says whether it lived."""
    with suppress(Killed):
        advance.as_far_as_due(store.get(case.id), desk or Desk())
        return True
    return False


class Freeze:
    """A point at which a worker stops until it is thawed, and then goes on to `then`."""

    def __init__(self, then=None):
        self.then, self.reached, self.thawed = then, threading.Event(), threading.Event()

    def __call__(self, send):
        self.reached.set()
        assert self.thawed.wait(PATIENCE_SECONDS)
        return self.then(send) if self.then else None

    @contextmanager
    def holding(self, work, *args):
        """Run `work` up to this point, then the block, then the rest of `work`."""
        with background(work, *args):
            try:
                assert self.reached.wait(PATIENCE_SECONDS)
                yield
            finally:
                self.thawed.set()


@contextmanager
def background(work, *args):
    def run():
        try:
            work(*args)
        finally:
            connections.close_all()

    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(run)
        yield
        done.result()
