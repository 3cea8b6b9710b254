"""The four providers, which note when each request came and fail on a seeded schedule."""

import random
import time
from collections import defaultdict

from exactsend.testing.http import FakeHttp

# Only a provider that deduplicates leaves doubt by itself, so elsewhere all doubt comes from the crashes.
_DOUBT = ["reset", "lose", 503, 429]
_FAULTS = {"dedupes": (_DOUBT, 0.04), "plain": ([429], 0.02), "readable": ([429], 0.02), "brief": (_DOUBT, 0.6)}
TYPES = tuple(_FAULTS)
DEDUPLICATING = ("dedupes", "brief")


def now():
    return time.time_ns() // 1_000_000


class Provider(FakeHttp):
    def __init__(self, name, *, seed, actions, host="127.0.0.1"):
        # The delay keeps some sends in flight at every kill.
        super().__init__(dedupes=name in DEDUPLICATING, delay=0.2, on_arrival=self._note)
        self.host = host
        self.arrivals = defaultdict(list)
        chance, (faults, share) = random.Random(f"{seed} {name}"), _FAULTS[name]
        self.script(*(chance.choice(faults) if chance.random() < share else None for _ in range(actions)))

    def _note(self, request):
        if request.method != "GET":
            self.arrivals[request.key].append((now(), request))
