"""What a 25 MB email costs each process. It reads the kernel's own high-water mark, so it needs Linux."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any

from benchmarks.sizes.sample import MB, Site, letter, prose, request
from benchmarks.stage import button, fetch

SIZE = 25 * MB
ALLOWED = 8


def emails() -> Iterator[tuple[str, dict[str, Any]]]:
    yield "an attachment", letter(attached=SIZE)
    yield "text", letter(prose(SIZE))
    # Python then keeps two bytes, and then four, for every character.
    yield "text with a dash", letter(prose(SIZE) + "\N{EN DASH}")
    yield "text with an emoji", letter(prose(SIZE) + "\N{SLIGHTLY SMILING FACE}")
    yield "text with both", letter("\N{EN DASH}" + prose(SIZE) + "\N{SLIGHTLY SMILING FACE}")


def report(site: Site, database: str) -> None:
    agent, roles = site.agent, {name: site.server.child(name) for name in ("web", "worker")}
    # Imports and templates are not the email's cost.
    fetch(site.ada, (warm := agent.propose("email", "bo@example.test", letter()))["review_url"])
    button(site.ada, warm)()
    agent.wait_for(warm, "executed")
    pids = {name: [each.pid for each in (root, *root.children())] for name, root in roles.items()}
    # Every step is measured from here, so what an earlier one left behind counts too.
    resting = {pid: _memory(pid, "VmRSS") for group in pids.values() for pid in group}

    @contextmanager
    def step(name: str) -> Iterator[None]:
        for pid in resting:
            Path(f"/proc/{pid}/clear_refs").write_text("5")
        start = perf_counter()
        yield
        seconds = perf_counter() - start
        web, worker = (max(_memory(pid, "VmHWM") - resting[pid] for pid in group) for group in pids.values())
        over = " over" * (max(web, worker) > ALLOWED * SIZE)
        print(f"  {name:<50}{seconds:>10.2f}{web / MB:>10.0f}{worker / MB:>10.0f}{over}", flush=True)

    for kind, draft in emails():
        print(f"\n{f'25 MB of {kind}, {database}':<52}{'seconds':>10}{'web +MB':>10}{'worker':>10}")
        body = json.dumps(request("email", "bo@example.test", draft), ensure_ascii=False).encode()
        with step("Propose"):
            reply = agent.post(
                "proposals/", body, headers={"Idempotency-Key": kind, "Content-Type": "application/json"}
            )
        assert reply.ok, reply.text
        proposal = reply.json()
        with step("Review page"):
            fetch(site.ada, proposal["review_url"])
        with step("Approve and send"):
            button(site.ada, proposal)()
            site.wait_until_sent("email")
        for name, path in {"Read": "", "Payload": "revisions/1/payload/", "Receipt": "receipt/"}.items():
            with step(name):
                fetch(agent, f"proposals/{proposal['id']}/{path}")
        print(f"  The message, once encoded, has {proposal['revision']['payload_size'] / MB:.0f} MB.")


def _memory(pid: int, field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0])
