"""The client's cost, a callback's delay, and the console's response time while many clients wait.

    python -m benchmarks.client [--waiting 500] [--calls 300] [--embedded]

It starts its own PostgreSQL, Redis and `exactsend serve`, with the default settings.
"""

import argparse
import asyncio
import http.client
import json
import multiprocessing
import queue
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

from benchmarks.stage import installed, timed
from exactsend.testing.http import FakeHttp
from exactsend_client import AsyncClient, Client, NewProposal, Proposal
from tests.servers import Installation, Person

ACTIONS = """
from datetime import timedelta
from exactsend.actions import Webhook, define_action_type

define_action_type("credit", adapter=Webhook("{url}/{{target}}"), reversible=True, ttl=timedelta(minutes=10),
                   max_window=timedelta(hours=1), approver_roles=["ops"])
"""
DRAFT = {"amount": 1250, "note": "A late delivery. " * 50}
HOUR = timedelta(hours=1)
POLL_SECONDS = 2.5  # The longest pause between two polls of a pending proposal.


def report(name: str, seconds: Sequence[float]) -> None:
    median, p95 = statistics.median(seconds), statistics.quantiles(seconds, n=20, method="inclusive")[-1]
    print(f"{name:<52}{median * 1000:>10.2f}{p95 * 1000:>10.2f}", flush=True)


def start_up() -> None:
    for name, code in {
        "Import": "import exactsend_client",
        "Import and make a Client": "import exactsend_client; exactsend_client.Client('https://a.test', 'token')",
    }.items():
        program = f"import time; start = time.perf_counter(); {code}; print(time.perf_counter() - start)"
        report(name, [float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(10)])


def overhead(server: Installation, token: str, calls: int) -> None:
    """Each call is paired with the same request, ready-made, through `http.client`, whose reply is not parsed."""
    bare = http.client.HTTPConnection("127.0.0.1", server.port)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def request(method: str, path: str, body: bytes | None = None) -> None:
        bare.request(method, f"/api/v1/{path}", body, headers | {"Idempotency-Key": uuid.uuid4().hex})
        reply = bare.getresponse()
        assert reply.read() and reply.status < 300  # noqa: PT018

    with Client(server.url, token) as client, asyncio.Runner() as loop:
        first, awaiting = client.propose("credit", "order", DRAFT, within=HOUR), AsyncClient(server.url, token)
        window = (first.revision.manifest or {})["window"]
        body = json.dumps({"type": "credit", "target": "order", "draft": DRAFT, "window": window}).encode()
        get, post = partial(request, "GET", f"proposals/{first.id}/"), partial(request, "POST", "proposals/", body)
        for name, ours, plain in [
            ("Client.get", lambda: client.get(first.id), get),
            ("Client.propose", lambda: client.propose("credit", "order", DRAFT, within=HOUR), post),
            ("AsyncClient.get", lambda: loop.run(awaiting.get(first.id)), get),
            ("AsyncClient.propose", lambda: loop.run(awaiting.propose("credit", "order", DRAFT, within=HOUR)), post),
        ]:
            report(f"Added by {name}", [timed(ours) - timed(plain) for _ in range(calls)])
        loop.run(awaiting.aclose())


def callback_delay(server: Installation, calls: int) -> None:
    """From before the request that makes the change, so the figure is an upper bound."""
    arrivals: queue.SimpleQueue[float] = queue.SimpleQueue()
    token, delays = server.add_service("called-back", "credit").token, []
    with FakeHttp() as receiver, Client(server.url, token) as client:
        receiver.on_arrival = lambda _: arrivals.put(time.perf_counter())
        server.run("set_callback", "called-back", receiver.url)
        for proposal in propose(client, calls):
            time.sleep(0.1)  # Each change finds the worker idle.
            start = time.perf_counter()
            client.cancel(proposal.id)
            delays.append(arrivals.get(timeout=60) - start)
    report("From a change to its callback's arrival", delays)


def propose(client: Client, count: int) -> list[Proposal]:
    batch = [NewProposal("credit", f"order-{n}", DRAFT, key=uuid.uuid4().hex, within=HOUR) for n in range(count)]
    proposals = [result for result in client.propose_many(batch) if isinstance(result, Proposal)]
    assert len(proposals) == count
    return proposals


def wait_for_all(url: str, token: str, ids: Sequence[str]) -> None:
    def wait(proposal_id: str) -> str:
        with Client(url, token) as client:
            return client.wait(proposal_id, timeout=600).status

    with ThreadPoolExecutor(len(ids)) as pool:
        assert set(pool.map(wait, ids)) == {"canceled"}


def console(server: Installation, token: str, waiting: int, calls: int) -> None:
    """Each client has its own connection and proposal, in a process apart from the one that takes the times."""
    approver: Person = server.add_approver("ada", "ops")

    def browse(label: str, proposal: Proposal) -> None:
        for page, url in {"queue": "/admin/approvals/proposal/", "review page": proposal.review_url}.items():
            times = [timed(lambda url=url: approver.get(url).raise_for_status()) for _ in range(calls + 1)]
            report(f"Console {page}, {label}", times[1:])

    with Client(server.url, token) as client:
        proposals = propose(client, waiting)
        browse("nobody waiting", proposals[0])
        arguments = (server.url, token, [proposal.id for proposal in proposals])
        waiters = multiprocessing.get_context("spawn").Process(target=wait_for_all, args=arguments, daemon=True)
        waiters.start()
        time.sleep(4 * POLL_SECONDS)
        browse(f"{waiting} clients waiting", proposals[0])
        for proposal in proposals:
            client.cancel(proposal.id)
        waiters.join()
        assert waiters.exitcode == 0, "Not every client learnt its outcome."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--waiting", type=int, default=500, help="clients that wait while the console is timed")
    parser.add_argument("--calls", type=int, default=300, help="timings of each call; a fifth as many of the rest")
    parser.add_argument("--embedded", action="store_true", help="use SQLite and the serverless broker")
    options = parser.parse_args()
    fewer = max(options.calls // 5, 2)

    print(f"{'Milliseconds':<52}{'median':>10}{'p95':>10}")
    start_up()
    with FakeHttp() as provider, installed(ACTIONS.format(url=provider.url), embedded=options.embedded) as server:
        token = server.start().add_service("benchmark", "credit").token
        overhead(server, token, options.calls)
        callback_delay(server, fewer)
        console(server, token, options.waiting, fewer)


if __name__ == "__main__":
    main()
