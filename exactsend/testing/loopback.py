"""What the fake providers share: a real socket on 127.0.0.1, a script of faults, and a record of arrivals."""

import socket
import ssl
import struct
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, Self, TypeVar

Arrival = TypeVar("Arrival")
Fault = TypeVar("Fault")


class LoopbackServer(Generic[Arrival, Fault]):
    """Serves each connection on a thread of its own, between `start` and `stop` or inside a `with` block.

    `delay` is the seconds between an arrival and its answer. `on_arrival` is called in that gap, and `always` is the
    fault for whatever the script does not cover. All three can be changed while the server runs.
    """

    host = "127.0.0.1"

    def __init__(
        self,
        *,
        port: int = 0,
        delay: float = 0,
        on_arrival: Callable[[Arrival], object] | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.port = port
        self.delay = delay
        self.on_arrival = on_arrival
        self.always: Fault | None = None
        self.connections = 0
        self._tls = tls
        self._arrivals: list[Arrival] = []
        self._script: deque[Fault | None] = deque()
        self._lock = threading.Condition()
        self._stopped = threading.Event()
        self._stopped.set()
        self._open: set[socket.socket] = set()

    def start(self) -> Self:
        """Listen. After `stop`, this listens on the same port again and keeps the record."""
        listener = socket.create_server((self.host, self.port), backlog=512)
        self.port = listener.getsockname()[1]
        self._stopped.clear()
        self._acceptor = threading.Thread(target=self._accept, args=(listener,), daemon=True)
        self._acceptor.start()
        return self

    def stop(self) -> None:
        """Hang up on everyone, and refuse connections from now on."""
        if self._stopped.is_set():
            return
        self._stopped.set()
        # Only a connection wakes a thread that waits in accept() on every platform.
        with socket.socket() as knock:
            knock.connect_ex((self.host, self.port))
        self._acceptor.join()
        for connection in self._open.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def script(self, *faults: Fault | None) -> None:
        """Queue one fault for each of the next exchanges. `None` lets one go well."""
        self._script.extend(faults)

    def wait_for(self, count: int = 1, *, timeout: float = 30) -> list[Arrival]:
        """Block until `count` have arrived in all, and return everything that has."""
        with self._lock:
            if not self._lock.wait_for(lambda: len(self._arrivals) >= count, timeout):
                raise TimeoutError(f"{len(self._arrivals)} of {count} arrived within {timeout} s.")
            return list(self._arrivals)

    def _serve(self, connection: socket.socket) -> None:
        raise NotImplementedError

    def _next_fault(self) -> Fault | None:
        with self._lock:
            return self._script.popleft() if self._script else self.always

    def _record(self, arrival: Arrival) -> None:
        with self._lock:
            self._arrivals.append(arrival)
            self._lock.notify_all()

    def _before_answering(self, arrival: Arrival) -> None:
        if self.on_arrival:
            self.on_arrival(arrival)
        if self.delay:
            self._stopped.wait(self.delay)

    def _repeat(self, connection: socket.socket, data: bytes, *, pause: float) -> None:
        """Write `data` again and again, until either side hangs up."""
        while not self._stopped.wait(pause):
            connection.sendall(data)

    def _accept(self, listener: socket.socket) -> None:
        with listener:
            while True:
                connection, _ = listener.accept()
                if self._stopped.is_set():
                    connection.close()
                    return
                self.connections += 1
                threading.Thread(target=self._run, args=(connection,), daemon=True).start()

    def _run(self, connection: socket.socket) -> None:
        try:
            with suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self._tls:
                    connection = self._tls.wrap_socket(connection, server_side=True)
                self._open.add(connection)
                self._serve(connection)
        finally:
            self._open.discard(connection)
            connection.close()


def reset(connection: socket.socket) -> None:
    """Make the coming close a TCP reset."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def stay_silent(connection: socket.socket) -> None:
    """Say nothing until either side hangs up."""
    while connection.recv(2**16):
        pass
