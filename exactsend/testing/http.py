"""An HTTP endpoint on loopback that keeps the exact bytes it is given, and fails on request."""

import json
import socket
import ssl
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from email.message import Message
from http.client import parse_headers, responses
from typing import Any, Literal

from adapters import jsontext
from exactsend.testing.loopback import LoopbackServer, reset, stay_silent


@dataclass(frozen=True)
class Request:
    """One request as it arrived. `path` includes the query, and `headers` are looked up in any letter case."""

    method: str
    path: str
    headers: Message = field(repr=False)
    body: bytes = field(repr=False)

    @property
    def key(self) -> str | None:
        return self.headers["Idempotency-Key"]

    def json(self) -> Any:
        return jsontext.loads(self.body)


@dataclass(frozen=True)
class Answer:
    """A reply, whose body is bytes or else becomes JSON. In a script, a 2xx takes effect unless `effect` says no."""

    status: int = 200
    body: object = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    effect: bool | None = None

    def __bytes__(self) -> bytes:
        body = self.body if isinstance(self.body, bytes) else json.dumps(self.body).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(body), "Connection": "close"}
        lines = "".join(f"{name}: {value}\r\n" for name, value in {**headers, **self.headers}.items())
        return f"HTTP/1.1 {self.status} {responses.get(self.status, '')}\r\n{lines}\r\n".encode() + body


Fault = Answer | int | Literal["lose", "reset", "garbage", "silence", "drip", "never-end"]
"""What goes wrong with one request.

A number is a status; a 3xx points at `/redirected`. `lose` resets the connection without an effect. The other words
take effect and then never give a proper reply.
"""


class FakeHttp(LoopbackServer[Request, Fault]):
    """Use as `with FakeHttp() as endpoint:`, and give `endpoint.url` plus any path to `Webhook`.

    With `dedupes`, a repeated Idempotency-Key gets the first answer and has no second effect. A GET never has an
    effect: it answers 200 if its path holds the key of a request that had one, and otherwise 404.
    """

    def __init__(
        self,
        *,
        dedupes: bool = False,
        port: int = 0,
        delay: float = 0,
        on_arrival: Callable[[Request], object] | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        super().__init__(port=port, delay=delay, on_arrival=on_arrival, tls=tls)
        self.dedupes = dedupes
        self.effects: list[Request] = []
        """The requests that took effect, oldest first."""
        self._answers: dict[str, Answer] = {}
        self._read_script: deque[Fault | None] = deque()

    @property
    def url(self) -> str:
        return f"{'https' if self._tls else 'http'}://{self.host}:{self.port}"

    @property
    def requests(self) -> list[Request]:
        """Every request that arrived whole, oldest first."""
        return self._arrivals

    def script_reads(self, *faults: Fault | None) -> None:
        """Queue faults for GET requests, which `script` and `always` leave alone."""
        self._read_script.extend(faults)

    def forget_keys(self) -> None:
        """Let every Idempotency-Key expire, so that a repeat takes effect again."""
        self._answers.clear()

    def _act(self, request: Request) -> Answer:
        """Take effect, under the lock."""
        if request.method == "GET":
            found = (n for n, effect in enumerate(self.effects, 1) if effect.key and effect.key in request.path)
            return next((Answer(200, {"id": f"effect-{number}"}) for number in found), Answer(404))
        if self.dedupes and request.key in self._answers:
            return self._answers[request.key]
        self.effects.append(request)
        answer = Answer(200, {"id": f"effect-{len(self.effects)}"})
        if request.key:
            self._answers[request.key] = answer
        return answer

    def _fault_for(self, request: Request) -> Fault | None:
        if request.method == "GET":
            return self._read_script.popleft() if self._read_script else None
        return self._next_fault()

    def _serve(self, connection: socket.socket) -> None:
        request = _read_request(connection)
        with self._lock:
            fault = self._fault_for(request)
            if isinstance(fault, int):
                fault = Answer(fault, headers={"Location": "/redirected"} if 300 <= fault < 400 else {})
            answer = self._act(request) if _takes_effect(fault) else Answer()
            self._record(request)
        self._before_answering(request)
        match fault:
            case None | Answer():
                connection.sendall(bytes(fault or answer))
            case "lose" | "reset":
                reset(connection)
            case "garbage":
                connection.sendall(b"What a lovely day\r\n")
            case "silence":
                stay_silent(connection)
            case "drip":
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")
                self._repeat(connection, b" ", pause=0.05)
            case "never-end":
                connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                self._repeat(connection, b" " * 2**16, pause=0)
            case _:
                raise ValueError(f"{fault!r} is not a fault that this fake knows.")


def _takes_effect(fault: Fault | None) -> bool:
    if isinstance(fault, Answer):
        return 200 <= fault.status < 300 if fault.effect is None else fault.effect
    return fault != "lose"


def _read_request(connection: socket.socket) -> Request:
    with connection.makefile("rb") as stream:
        words = stream.readline().decode("latin-1").split()
        headers = parse_headers(stream)
        length = int(headers["Content-Length"] or 0)
        body = stream.read(length)
    if len(words) != 3 or len(body) < length:
        raise ConnectionError("The client hung up before the request was complete.")
    return Request(words[0], words[1], headers, body)
