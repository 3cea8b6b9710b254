"""python -m benchmarks.soak [--short]. It starts its own PostgreSQL and Redis on loopback, and exits 1 on a fault."""

import argparse
import itertools
import random
import sys
import time
from collections import Counter
from concurrent.futures import as_completed
from contextlib import suppress
from pathlib import Path

from benchmarks.soak import fleet as fleets
from benchmarks.soak.judge import conclude, judge
from benchmarks.soak.providers import now
from benchmarks.soak.traffic import Traffic
from tests.backends import Postgres, Redis, free_port

_MOST_GROWTH = 1.25


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actions", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=104)
    parser.add_argument("--restarts", type=int, default=4, help="of the broker, and as many of the database")
    parser.add_argument("--short", action="store_true", help="300 actions, 4 kills and 1 restart of each")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--logs", type=Path, help="keep the processes' logs in this folder")
    if parser.parse_args().short:
        parser.set_defaults(actions=300, kills=4, restarts=1)
    return parser.parse_args()


def plan(options, mortals, servers):
    """What to hit after how many actions. Processes take turns, so that each has time to get back to work."""
    hits, chance = list(itertools.islice(itertools.cycle(mortals), options.kills)), random.Random(options.seed)
    for server in servers * options.restarts:
        hits.insert(chance.randint(1, len(hits)), server)
    return {options.actions * turn // (len(hits) + 1): hit for turn, hit in enumerate(hits, 1)}


def soak(options, fleet):
    database, broker = fleet.enter_context(Postgres()), fleet.enter_context(Redis())
    fleet.install(options, database=database, broker=broker)
    addresses = [f"127.0.0.1:{free_port()}" for _ in range(2)]
    # These two are never killed, so that a leak would show.
    survivors = [fleet.launch("web-0", fleets.web(addresses[0])), fleet.launch("worker-0", fleets.WORKER)]
    mortals = [
        fleet.launch("worker-1", fleets.WORKER),
        fleet.launch("web-1", fleets.web(addresses[1])),
        fleet.launch("worker-2", fleets.WORKER),
        fleet.launch("beat-1", fleets.BEAT),
    ]
    fleets.wait_until_ready(urls := [f"http://{address}" for address in addresses])

    traffic, hits = Traffic(urls, fleet.token, options.seed), plan(options, mortals, [database, broker])
    started, counts, upsets, memory, faults = time.monotonic(), Counter(), [], [], []
    with traffic.flowing(options.actions) as actions:
        for done, action in enumerate(as_completed(actions), 1):
            action.result()
            if hit := hits.get(done):
                kind, begin = hit.name.partition("-")[0] if hit in mortals else type(hit).__name__, now()
                if hit in mortals:
                    faults += [] if hit.alive else [f"{hit.name} died by itself"]
                    _kill(hit, fleet.providers["plain"])
                else:
                    hit.restart(crash=True)
                counts[kind] += 1
                upsets += [(begin, now())] if kind in ("worker", "Postgres") else []
            if done % max(1, options.actions // 10) == 0:
                memory.append([round(each.megabytes()) for each in survivors])
                print(f"{done:,} approved after {time.monotonic() - started:.0f} s", file=sys.stderr)
    traffic.wait_until_settled()

    print(f"{options.actions:,} actions in {time.monotonic() - started:.0f} s, seed {options.seed}")
    print("Killed:", ", ".join(f"{kind} {count}" for kind, count in counts.items()))
    for process, sizes in zip(survivors, zip(*memory, strict=True), strict=True):
        print(f"{process.name}, resident MB at each tenth:", *sizes)
        faults += [f"{process.name} keeps growing"] if sizes[-1] > _MOST_GROWTH * sizes[len(sizes) // 2] else []
    faults += judge([action.result() for action in actions], traffic.proposals(), fleet.providers, upsets)
    return faults + fleet.faults()


def _kill(process, provider):
    """At the worst moment: while a provider that does not deduplicate holds a request."""
    with suppress(TimeoutError):
        provider.wait_for(len(provider.requests) + 1, timeout=0.5)
    process.kill()
    process.start()


if __name__ == "__main__":
    with fleets.Fleet() as fleet:
        sys.exit(conclude(soak(parse(), fleet)))
