"""Slow providers, 25 MB emails, and every feature on a small and a large input.

    python -m benchmarks.sizes [memory] [features] [providers] [--only WORDS]

It starts its own PostgreSQL, Redis and `exactsend serve`, with the default settings. Memory is also measured on SQLite.
"""

import argparse

from benchmarks.sizes import features, memory, providers
from benchmarks.sizes.sample import serving

PARTS = ("memory", "features", "providers")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--only", default="", help="time only the features with these words in their name")
    options = parser.parse_args()
    if strangers := set(options.parts) - set(PARTS):
        parser.error(f"there is no part named {min(strangers)}")
    if "memory" in options.parts:
        for database in ("PostgreSQL", "SQLite"):
            with serving(embedded=database == "SQLite") as site:
                memory.report(site, database)
    if "features" in options.parts:
        with serving(embedded=False) as site:
            features.report(site, options.only)
            features.commands(site)
    if "providers" in options.parts:
        with serving(embedded=False) as site:
            print()
            providers.in_flight(site)
            providers.beside_the_dead(site)


if __name__ == "__main__":
    main()
