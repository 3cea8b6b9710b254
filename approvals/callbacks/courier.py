"""Delivering callbacks beside the worker's pool, so that a dead receiver holds up no task and no other receiver.

One thread talks to the database. Each request runs on a thread of its own.
"""

import logging
import os
import threading
import time
from collections import Counter
from queue import SimpleQueue

from django.db import connection

from approvals import clock
from approvals.callbacks import delivery

logger = logging.getLogger(__name__)

# A step costs the same statements for one result as for a whole lane.
_GATHER_SECONDS = 0.01


class Courier:
    def __init__(self) -> None:
        # Results, and `None` for "look again".
        self._inbox: SimpleQueue[delivery.Result | None] = SimpleQueue()
        self._open: Counter[int] = Counter()
        self._started = threading.Lock()

    def poke(self) -> None:
        """Return at once. The thread, and its connection, exist only once there has been something to deliver."""
        if self._started.locked() or delivery.waiting_services(clock.now()).exists():
            self._inbox.put(None)
            if self._started.acquire(blocking=False):
                threading.Thread(target=self._run_forever, name="exactsend-callbacks", daemon=True).start()

    def run_until_idle(self) -> None:
        """Deliver all that is due on this thread."""
        self._inbox.put(None)
        while self._open.total() or not self._inbox.empty():
            self._step()

    def _run_forever(self) -> None:
        while True:
            try:
                self._step()
            except Exception as error:
                logger.warning("Callbacks stopped on %s, until the next look.", type(error).__name__)
                connection.close()

    def _step(self) -> None:
        messages = [self._inbox.get()]
        if self._open.total() > 1:
            time.sleep(_GATHER_SECONDS)
        messages += [self._inbox.get() for _ in range(self._inbox.qsize())]
        if results := [message for message in messages if message]:
            self._open.subtract(result.callback.service_id for result in results)
            delivery.record(results)
        for parcel in delivery.claim(self._open):
            threading.Thread(target=self._post, args=[parcel], name="exactsend-callback", daemon=True).start()
            self._open[parcel.callback.service_id] += 1

    def _post(self, parcel: delivery.Parcel) -> None:
        try:
            result = delivery.post(parcel)
        except Exception as error:
            result = delivery.Result(parcel.callback, f"The request failed on {type(error).__name__}.")
        self._inbox.put(result)


courier = Courier()
os.register_at_fork(after_in_child=courier.__init__)  # type: ignore[misc]
