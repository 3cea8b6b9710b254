"""What a slow provider and a dead one do to the worker."""

import statistics
import time
from bisect import bisect_left

from benchmarks.sizes.sample import SLOW, Site
from benchmarks.stage import button


def in_flight(site: Site, count: int = 500) -> None:
    site.approve_many(proposals := site.propose_many("slow", count))
    arrivals = sorted(site.slow.arrival(each["target"]) for each in proposals)
    most = max(bisect_left(arrivals, at + SLOW) - index for index, at in enumerate(arrivals))
    seconds = arrivals[-1] + SLOW - arrivals[0]
    print(f"{count} sends of {SLOW} s each: {seconds:.1f} s, {count * SLOW / seconds:.0f} in flight, {most} at most")


def beside_the_dead(site: Site, count: int = 500) -> None:
    def clicks() -> str:
        delays = []
        for proposal in site.propose_many("hook", 20):
            start = button(site.ada, proposal)()
            delays.append(1000 * (site.hook.arrival(proposal["target"]) - start))
            time.sleep(0.05)
        return f"{statistics.median(delays):.0f} ms at the median, {max(delays):.0f} ms at worst"

    print(f"Click to wire: {clicks()}")
    site.approve_many(site.propose_many("dead", count))
    print(f"The same, behind {count} sends to a provider that never answers: {clicks()}", flush=True)
