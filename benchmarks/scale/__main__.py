"""The same work with 10,000 proposals stored and with 1,000,000, a tenth of them waiting.

    python -m benchmarks.scale [--stored 1000000] [--rounds 15]

It starts two installations, each with its own PostgreSQL, Redis and `exactsend serve`, and times them in turn. Then it
restarts the large one with an `expire_after` that all that is waiting has outlived. `inside.py` says which rows are
synthetic. It needs about 4 GB of disk.
"""

import argparse
import statistics
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing

from benchmarks.scale import measures
from benchmarks.scale.sample import ACTIONS, METRICS_TOKEN
from benchmarks.scale.site import Site
from benchmarks.stage import Provider, installed, timed

FEW = 10_000
ALLOWED = 1.5
LONGEST_EXPIRY = 600


def compare(sites: Sequence[Site], timings: Mapping[str, measures.Measure], rounds: int) -> None:
    for name, measure in timings.items():
        # The first rounds warm the connections and the caches.
        times = [[measure(site) for site in sites] for _ in range(rounds + 2)][2:]
        few, many = (1000 * statistics.median(column) for column in zip(*times, strict=True))
        print(f"{name:<52}{few:>10.1f}{many:>12.1f}{many / few:>8.2f}{' over' * (many / few > ALLOWED)}", flush=True)


def mass_expiry(site: Site, provider: Provider) -> None:
    kinds = {"Click to wire": measures.click_to_wire, "A window's opening to wire": measures.opening_to_wire}
    at_rest = {name: [measure(site, provider) for _ in range(5)] for name, measure in kinds.items()}
    site.server.stop()
    site.server.env["EXPIRE"] = "1"
    site.server.start().wait_until("/readyz")
    start, meanwhile = time.monotonic(), {name: list[float]() for name in kinds}
    while site.inside("is_expiring"):
        assert time.monotonic() - start < LONGEST_EXPIRY, "The expiry does not end."
        for name, measure in kinds.items():
            meanwhile[name].append(measure(site, provider))
    print(f"\n{site.waiting:,} expired in {time.monotonic() - start:.0f} s")
    print(f"{'Milliseconds':<52}{'at rest':>10}{'meanwhile':>12}{'worst':>8}")
    for name, times in meanwhile.items():
        if times:
            rest, median, worst = statistics.median(at_rest[name]), statistics.median(times), max(times)
            print(f"{name:<52}{1000 * rest:>10.0f}{1000 * median:>12.0f}{1000 * worst:>8.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stored", type=int, default=1_000_000, help="in the large one; a multiple of 10,000")
    parser.add_argument("--rounds", type=int, default=15, help="timings of each measure")
    options = parser.parse_args()
    with ExitStack() as stack:
        provider, sites = stack.enter_context(Provider()), []
        for stored in (FEW, options.stored):
            env = {"EXACTSEND_MAX_PENDING": str(options.stored), "EXACTSEND_METRICS_TOKEN": METRICS_TOKEN}
            server = stack.enter_context(installed(ACTIONS, PROVIDER=provider.url, **env))
            sites.append(site := stack.enter_context(closing(Site(server, stored, stored // 10))))
            print(f"Seeded {stored:,} in {timed(site.seed):.0f} s", flush=True)
        print(f"\n{'Median milliseconds':<52}{FEW:>10,}{options.stored:>12,}{'ratio':>8}")
        compare(sites, measures.sweeps(), options.rounds)
        for site in sites:
            site.start()
        compare(sites, measures.requests(provider), options.rounds)
        sites[0].server.stop()
        mass_expiry(sites[1], provider)


if __name__ == "__main__":
    main()
