"""Each feature through each interface, on a small input and a large one.

A feature prepares its input, which is not timed, and returns the call that is.
"""

import json
import statistics
import uuid
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any

from benchmarks.sizes.sample import CONSOLE, MB, Site, letter, prose, request
from benchmarks.stage import button, fetch, timed
from exactsend_client import Client, NewProposal
from tests.servers import Form

Call = Callable[[], object]
Feature = Callable[[int], Call]
Row = tuple[str, int, int, Feature]

HOUR = timedelta(hours=1)
READER = "bo@example.test"
_LONG_ENOUGH = 0.3


def report(site: Site, only: str) -> None:
    print(f"\n{'Median milliseconds':<52}{'small':>10}{'':>10}{'large':>14}")
    with Client(site.server.url, site.agent.token) as client:
        features = Features(site, client)
        for name, small, large, feature in (*features.api(), *features.console(), *features.client(), *features.cli()):
            if only.lower() in name.lower():
                cells = (
                    f"{size:>{width},}{_median(feature, size):>10.1f}" for size, width in ((small, 10), (large, 14))
                )
                print(f"{name:<52}{''.join(cells)}", flush=True)


def _median(feature: Feature, size: int) -> float:
    """Of up to five timings. What is slow to prepare or to run is timed once."""
    times, spent = list[float](), 0.0
    while len(times) < 5 and spent < _LONG_ENOUGH:
        spent += timed(lambda: times.append(timed(feature(size))))
    return 1000 * statistics.median(times)


class Features:
    def __init__(self, site: Site, client: Client) -> None:
        self._site, self._agent, self._ada, self._client = site, site.agent, site.ada, client

    def api(self) -> Iterator[Row]:
        def hook(draft: Callable[[int], Any], status: int = 201) -> Feature:
            return lambda size: self._post("proposals/", request("hook", "order", {"data": draft(size)}), status)

        def mail(count: int, status: int = 201) -> Call:
            return self._post("proposals/", request("email", _recipients(count), letter()), status)

        def revise(count: int, status: int = 201) -> Call:
            return self._post(f"proposals/{self._revised(count - 1)['id']}/revisions/", {"target": "other"}, status)

        def read(path: str) -> Feature:
            return lambda count: partial(fetch, self._agent, f"proposals/{self._revised(count)['id']}/{path}")

        yield "API: propose, bytes of text", 100, 39 * MB, hook(prose)
        yield "API: propose, JSON values", 10, 100_000, hook(lambda count: [{"n": 1}] * (count // 2))
        yield "API: propose, tiny JSON values", 10_000, 19 * MB, hook(lambda count: [0] * count)
        yield "API: propose, recipients", 1, 100, mail
        yield "API: propose, at once", 1, 500, lambda count: partial(self._site.propose_many, "hook", count)
        yield "API: revise, revisions", 2, 50, revise
        yield "API: events, revisions", 1, 50, read("events/")
        yield "API: receipt, revisions", 1, 50, read("receipt/")
        yield "API: list, items", 1, 500, lambda count: partial(fetch, self._agent, f"proposals/?limit={count}")
        yield "API: refuse, bytes", 40 * MB + 1, 100 * MB, hook(lambda size: "x" * size, 413)
        yield "API: refuse, recipients", 101, 1500, partial(mail, status=422)
        yield "API: refuse, depth", 65, 500, hook(lambda depth: json.loads("[" * depth + "]" * depth), 422)
        yield (
            "API: refuse, items at once",
            501,
            100_000,
            lambda count: self._post("proposals/bulk/", {"proposals": [request("hook", "order", {})] * count}, 413),
        )

    def console(self) -> Iterator[Row]:
        def page(make: Callable[[int], dict[str, Any]], rest: str = "change/") -> Feature:
            return lambda size: partial(fetch, self._ada, f"{CONSOLE}{make(size)['id']}/{rest}")

        def mail(draft: dict[str, Any], to: str = READER) -> dict[str, Any]:
            return self._agent.propose("email", to, draft)

        def values(count: int) -> dict[str, Any]:
            return self._agent.propose("hook", "order", {"data": [{"n": n} for n in range(count // 2)]})

        def html(size: int) -> dict[str, Any]:
            lines = (f'<p><a href="https://example.test/{n}">{n}</a> {"word " * 9}</p>' for n in range(size // 100))
            return mail(letter() | {"html": "\n".join(lines)})

        def changed(size: int, body: Callable[[int], str]) -> dict[str, Any]:
            path = f"proposals/{mail(letter(prose(size)))['id']}/revisions/"
            return self._agent.post(path, json={"draft": letter(body(size))}).json()

        def save(size: int) -> Call:
            form = Form(self._ada.get(f"{CONSOLE}{mail(letter(prose(size)))['id']}/edit/"), "not_after")
            return lambda: _expect(self._ada.submit(form, {"target": "cy@example.test"}), 302)

        def together(count: int) -> Call:
            return partial(
                fetch, self._ada, f"{CONSOLE}batch/?group={self._site.propose_many('hook', count)[0]['group']}"
            )

        def send(type_name: str, count: int) -> Call:
            proposals = self._site.propose_many(type_name, count)
            return lambda: (self._site.approve_many(proposals), self._site.wait_until_sent(type_name))

        edited, rewritten = (lambda size: prose(size).replace("e t", "e, t")), partial(prose, seed=2)
        yield "Console: review, JSON values", 10, 100_000, page(values)
        yield "Console: review, recipients", 1, 100, page(lambda count: mail(letter(), _recipients(count)))
        yield "Console: review, bytes of HTML", 1000, MB, page(html)
        yield "Console: review, revisions", 1, 50, page(self._revised)
        yield "Console: diff, bytes with scattered edits", 1000, MB, page(partial(changed, body=edited))
        yield "Console: diff, bytes rewritten", 1000, MB, page(partial(changed, body=rewritten))
        yield "Console: edit form, bytes", 1000, MB, page(lambda size: mail(letter(prose(size))), "edit/")
        yield "Console: save an edit, bytes", 1000, MB, save
        yield "Console: approve, JSON values", 10, 100_000, lambda count: button(self._ada, values(count))
        yield "Console: review together, items", 2, 500, together
        yield "Console: approve until sent, webhooks", 1, 500, partial(send, "hook")
        yield "Console: approve until done, Transactional", 1, 500, partial(send, "ledger")

    def client(self) -> Iterator[Row]:
        client = self._client

        def propose(size: int) -> Callable[[], Any]:
            return partial(client.propose, "email", READER, letter(attached=size), within=HOUR)

        def many(count: int) -> Call:
            items = [NewProposal("hook", "order", {"n": n}, key=uuid.uuid4().hex, within=HOUR) for n in range(count)]
            return partial(client.propose_many, items)

        def listing(count: int) -> Call:
            group = self._site.propose_many("hook", count)[0]["group"]
            return lambda: list(client.proposals(group=group))

        yield "Client: propose, bytes attached", 1000, 25 * MB, propose
        yield "Client: get, bytes attached", 1000, 25 * MB, lambda size: partial(client.get, propose(size)().id)
        yield "Client: cancel, bytes attached", 1000, 25 * MB, lambda size: partial(client.cancel, propose(size)().id)
        yield "Client: propose_many, items", 1, 2000, many
        yield "Client: proposals, items", 1, 500, listing

    def cli(self) -> Iterator[Row]:
        server = self._site.server

        def verify_receipt(size: int) -> Call:
            proposal = self._agent.propose("email", READER, letter(attached=size))
            (path := server.folder / "receipt.json").write_bytes(self._client.receipt(proposal["id"]))
            return partial(server.run, "verify_receipt", path, "--key", server.run("public_key").stdout.strip())

        def erase(count: int) -> Call:
            ids = [self._client.cancel(each["id"]).id for each in self._site.propose_many("hook", count)]
            return partial(server.run, "erase", *ids)

        yield "Command: verify_receipt, bytes attached", 1000, 25 * MB, verify_receipt
        yield "Command: erase, proposals", 1, 200, erase

    def _revised(self, count: int) -> dict[str, Any]:
        proposal = self._agent.propose("hook", "order", {"n": 1})
        for number in range(2, count + 1):
            self._client.revise(proposal["id"], draft={"n": number})
        return proposal

    def _post(self, path: str, fields: object, status: int) -> Call:
        body = json.dumps(fields, separators=(",", ":")).encode()
        headers = {"Idempotency-Key": uuid.uuid4().hex, "Content-Type": "application/json"}
        return lambda: _expect(self._agent.post(path, body, headers=headers), status)


def commands(site: Site) -> None:
    """Over all that the run has stored."""
    print(f"\n{'Milliseconds':<52}{'once':>10}")
    for words in ("--version", "--help", "public_key", "add_service other --type hook", "export_audit", "verify_audit"):
        print(f"{f'Command: {words}':<52}{1000 * timed(site.server.run, *words.split()):>10.0f}", flush=True)


def _expect(reply: Any, status: int) -> None:
    assert reply.status_code == status, reply.text[:500]


def _recipients(count: int) -> str:
    return ", ".join(f"r{number}@example.test" for number in range(count))
