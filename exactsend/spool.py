"""The broker that needs no server: a folder of messages, and a named pipe that wakes the worker.

Kombu's own filesystem transport polls, which costs either latency or idle CPU, and it grows while no worker runs.
A message is gone once a worker has read it. That is enough, since messages only point at work in the database.
"""

import os
import select
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from queue import Empty
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from kombu.transport import virtual
from kombu.utils import json
from kombu.utils.scheduling import FairCycle

MAX_MESSAGES = 1000
# The worker looks for a stop signal only between waits.
MAX_WAIT_SECONDS = 0.5


class Channel(virtual.Channel):
    do_restore = False
    connection: "Transport"

    def _folder(self, queue: str) -> Path:
        return self.connection.folder / f"{quote(queue, safe='')}.queue"

    def _new_queue(self, queue: str, **kwargs: Any) -> None:
        self._folder(queue).mkdir(exist_ok=True)

    def _messages(self, queue: str) -> list[Path]:
        folder = self._folder(queue)
        return [folder / name for name in sorted(os.listdir(folder)) if name.endswith(".json")]  # noqa: PTH208

    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        for oldest in self._messages(queue)[: 1 - MAX_MESSAGES]:
            oldest.unlink(missing_ok=True)
        draft = self._folder(queue) / f"{time.time_ns():020}-{uuid4().hex}"
        draft.write_text(json.dumps(message))
        draft.rename(draft.with_suffix(".json"))
        with suppress(BlockingIOError):  # A full pipe is already ringing.
            os.write(self.connection.bell, b"!")

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for path in self._messages(queue):
            # Whoever deletes a message has it. A power cut may have left one unreadable.
            with suppress(FileNotFoundError, ValueError):
                content = path.read_bytes()
                path.unlink()
                return json.loads(content)
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._messages(queue))

    def _purge(self, queue: str) -> int:
        messages = self._messages(queue)
        for path in messages:
            path.unlink(missing_ok=True)
        return len(messages)


class Transport(virtual.Transport):
    Channel = Channel
    cycle: FairCycle
    driver_type = driver_name = "spool"

    def __init__(self, client: Any, **kwargs: Any) -> None:
        super().__init__(client, **kwargs)
        self.folder = Path(client.transport_options["folder"])
        self.folder.mkdir(mode=0o700, exist_ok=True)

    @cached_property
    def bell(self) -> int:
        with suppress(FileExistsError):
            os.mkfifo(self.folder / "bell", 0o600)
        # Open both ways, so that neither side blocks or fails while the other is away.
        return os.open(self.folder / "bell", os.O_RDWR | os.O_NONBLOCK)

    def drain_events(self, connection: Any, timeout: float | None = None, **kwargs: Any) -> None:
        while True:
            with suppress(BlockingIOError):
                os.read(self.bell, 65536)
            with suppress(Empty):
                self.cycle.get(self._deliver)
                return
            if not select.select([self.bell], [], [], MAX_WAIT_SECONDS)[0]:
                raise TimeoutError

    def close_connection(self, connection: Any) -> None:
        super().close_connection(connection)
        if "bell" in vars(self):
            os.close(vars(self).pop("bell"))
