"""An agent and an approver, who try again at the next web process when one fails them."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import requests

from benchmarks.soak.providers import TYPES, now
from tests.servers import PATIENCE_SECONDS, Person, Service

_CALLERS = 6
_TIMEOUT_SECONDS = 10
_OPEN = "pending,approved,dispatching,verifying,outcome_unknown"


@dataclass(frozen=True)
class Asked:
    """What the callers were told."""

    id: str
    target: str
    body: bytes
    approved: bool


class Traffic:
    def __init__(self, urls, token, seed):
        self._urls, self._token, self._seed = urls, token, seed
        self._cookies = Person(urls[0]).sign_in("ada").cookies
        self._own = threading.local()

    @contextmanager
    def flowing(self, count, *, over_seconds=0):
        """Yields a future for each action's `Asked`."""
        start, pool = time.monotonic(), ThreadPoolExecutor(_CALLERS)
        try:
            yield [pool.submit(self._act, number, start + over_seconds * number / count) for number in range(count)]
        finally:
            pool.shutdown(cancel_futures=True)

    def _act(self, number, at):
        time.sleep(max(0, at - time.monotonic()))
        chance = random.Random(f"{self._seed} {number}")
        [name] = chance.choices(TYPES, weights=[4, 4, 1, 1])
        opens_in = chance.choice([-1000, -1000, -1000, 2000])
        closes_in = chance.randrange(2500, 6000) if name == "brief" else 1_800_000
        fields = {"type": name, "target": f"order-{number}", "draft": {"amount": number}}

        def propose(agent, _):
            window = {"not_before": now() + opens_in, "not_after": now() + closes_in}
            headers = {"Idempotency-Key": f"key-{number}"}
            return agent.post("proposals/", json=fields | {"window": window}, headers=headers, timeout=_TIMEOUT_SECONDS)

        def approve(_, ada):
            page = f"/admin/approvals/proposal/{proposal['id']}/change/"
            if number % 10 == 0:
                ada.get(page, timeout=_TIMEOUT_SECONDS)  # Which also clears her messages.
            form = {"digest": proposal["revision"]["digest"], "decision": "approve"}
            form["csrfmiddlewaretoken"] = self._cookies["csrftoken"]
            return ada.post(page, data=form, allow_redirects=False, timeout=_TIMEOUT_SECONDS)

        # A brief window can close while a stalled request waits to be read.
        reply = self._insist(number, propose, again=lambda reply: "invalid-window" in reply.text)
        reply.raise_for_status()
        proposal = reply.json()
        reply = self._insist(number, approve)
        if not (reply.is_redirect or name == "brief"):
            raise RuntimeError(f"An approval was answered with {reply.status_code}.")
        return Asked(proposal["id"], fields["target"], b'{"amount":%d}' % number, reply.is_redirect)

    def _insist(self, turn, call, again=lambda reply: False):
        if not hasattr(self._own, "callers"):
            self._own.callers = [(Service(url, self._token), self._person(url)) for url in self._urls]
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        for attempt in itertools.count():
            with suppress(requests.RequestException):
                reply = call(*self._own.callers[(turn + attempt) % len(self._urls)])
                if reply.status_code < 500 and not again(reply):
                    return reply
            if time.monotonic() > give_up_at:
                break
            time.sleep(0.25 if attempt else 0)
        raise TimeoutError("No web process answers.")

    def _person(self, url):
        person = Person(url)
        for name in ("sessionid", "csrftoken"):
            person.cookies.set(name, self._cookies[name])
        return person

    def proposals(self, **filters):
        found, link = [], "proposals/"
        query = {"limit": 500, **filters}
        while link:
            page = self._insist(0, lambda agent, _, link=link, query=query: agent.get(link, params=query)).json()
            found += page["results"]
            link, query = page["next"] and "proposals/?" + page["next"].partition("?")[2], None
        return found

    def wait_until_settled(self):
        """Until nothing more will happen by itself, or patience runs out. The judge then finds what is left."""
        give_up_at = time.monotonic() + 2 * PATIENCE_SECONDS
        while time.monotonic() < give_up_at and any(map(_is_moving, self.proposals(status=_OPEN))):
            time.sleep(1)


def _is_moving(proposal):
    if proposal["status"] != "outcome_unknown" or proposal["type"] == "dedupes":
        return True
    return proposal["type"] == "readable" and "no trace" not in proposal["execution"]["reason"]
