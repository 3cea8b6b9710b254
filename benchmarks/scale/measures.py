"""What is timed. Each measure does its work once on a site, and returns the seconds that it took."""

import random
import time
from collections.abc import Callable
from itertools import islice
from typing import Any

from benchmarks.scale.sample import DAY, METRICS_TOKEN, request
from benchmarks.scale.site import Site
from benchmarks.stage import Provider, button, fetch, timed

Measure = Callable[[Site], float]

_chance = random.Random(1)
_NOW = time.time_ns() // 1_000_000
_LONG_AGO = _NOW - 200 * DAY
_CONSOLE = "/admin/approvals/proposal/"
_API_LISTS = {
    "everything": "",
    "pending": "status=pending",
    "two statuses": "status=executed,rejected",
    "a status that none has": "status=outcome_unknown",
    "a type": "type=email",
    "a rare type": "type=rare&limit=10",
    "a rare type and a status that it lacks": "type=rare&status=failed",
    "a group": "group=weekly",
    "a group and a status": "group=weekly&status=rejected",
    "a huge group and a type that it lacks": "group=weekly&type=email",
    "a huge group and a status that it lacks": "group=finished&status=pending",
    "a group, a type and a status": "group=finished&type=credit&status=pending",
    "a key": "key=key-1234",
    "dates": f"created_after={_LONG_AGO - 100 * DAY}&created_before={_LONG_AGO}",
    "a late page": f"cursor={_LONG_AGO}-{'0' * 32}",
}
_CONSOLE_LISTS = {
    "waiting": "",
    "waiting, a type": "?type=email",
    "waiting, a group": "?group=weekly",
    "waiting, a small group": "?group=run-3",
    "waiting, search": "?q=ticket",
    "waiting, search for nothing": "?q=zebra",
    "attention": "attention/?type=credit",
    "my requests": "mine/",
    "my requests, a status that none has": "mine/?status=expired",
    "all": "all/",
    "all, a late page": f"all/?after={_LONG_AGO}.{'0' * 32}",
    "all, a status": "all/?status=rejected",
    "all, a status that none has": "all/?status=outcome_unknown",
    "all, a type": "all/?type=email",
    "all, a group": "all/?group=weekly",
    "all, a group and a status": "all/?group=weekly&status=rejected",
    "all, a huge group and a type that it lacks": "all/?group=weekly&type=email",
    "all, a huge group and a status that it lacks": "all/?group=finished&status=pending",
    "all, search for a target": "all/?q=5-order-120",
    "all, search for a busy target": "all/?q=busy",
    "all, search for words": "all/?q=customer+wrote",
    "all, search for nothing": "all/?q=zebra",
    "review 50 together": "batch/?type=credit",
}


def propose(site: Site, like: int = 0, **changes: Any) -> dict[str, Any]:
    """A request of the same kind as the stored one with the number `like`."""
    fields = request(like + 1000 * next(site.numbers), time.time_ns() // 1_000_000, DAY) | changes
    return site.agent.propose(fields.pop("type"), **fields)


def click_to_wire(site: Site, provider: Provider) -> float:
    press = button(site.ada, proposal := propose(site, type="urgent"))
    time.sleep(0.05)  # Each click finds the server at rest.
    start = press()
    return provider.arrival(proposal["target"]) - start


def opening_to_wire(site: Site, provider: Provider) -> float:
    # Anywhere between two sweeps, which are a second apart.
    opens = time.time_ns() // 1_000_000 + _chance.randrange(300, 1300)
    proposal = propose(site, type="urgent", window={"not_before": opens, "not_after": opens + DAY})
    button(site.ada, proposal)()
    return provider.arrival(proposal["target"]) - opens / 1000


def sweeps() -> dict[str, Measure]:
    """For before the server starts, whose own sweep would take the work."""

    def sweep(expiring: int) -> Measure:
        return lambda site: site.inside("one_sweep", site.agent.token, list(islice(site.numbers, expiring)))

    return {"Sweep, nothing due": sweep(0), "Sweep, 50 expire": sweep(50)}


def requests(provider: Provider) -> dict[str, Measure]:
    def page(who: str, path: str) -> Measure:
        return lambda site: timed(fetch, getattr(site, who), path)

    def review(like: int) -> Measure:
        return lambda site: timed(fetch, site.ada, propose(site, like)["review_url"])

    def metrics(site: Site) -> None:
        site.ada.get("/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"}).raise_for_status()

    return {
        **{f"API list: {name}": page("agent", f"proposals/?{query}") for name, query in _API_LISTS.items()},
        **{f"Console: {name}": page("ada", _CONSOLE + rest) for name, rest in _CONSOLE_LISTS.items()},
        "Console: audit log": page("audrey", "/admin/approvals/auditevent/"),
        "/readyz": page("ada", "/readyz"),
        "/metrics": lambda site: timed(metrics, site),
        "Review page": review(0),
        "Review page, a busy target": review(3),
        "Review page, an email": review(1),
        "Propose": lambda site: timed(propose, site),
        "Propose an email": lambda site: timed(propose, site, 1),
        "Reject": lambda site: timed(button(site.ada, propose(site), "reject")),
        "Approve": lambda site: timed(button(site.ada, propose(site, type="urgent"))),
        "Click to wire": lambda site: click_to_wire(site, provider),
    }
