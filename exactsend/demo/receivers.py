"""The mail server, shop and Stripe that the demo sends to. They write down what arrives, knowing nothing of us."""

import hashlib
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
from django.conf import settings
from django.core.management import CommandError

from exactsend.demo.place import State
from exactsend.testing.http import FakeHttp, Request
from exactsend.testing.smtp import FakeSmtp, Mail
from exactsend.testing.stripe import FakeStripe

CHARGE = "ch_3QdemoA1b2C3d4E5"
_writing = threading.Lock()


class Arrival(msgspec.Struct):
    at: int
    receiver: str
    destination: str
    key: str
    body: bytes

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.body).hexdigest()


def _folder() -> Path:
    folder = Path(settings.EXACTSEND_HOME) / "arrivals"
    folder.mkdir(exist_ok=True)
    return folder


def newest(count: int) -> list[Arrival]:
    paths = sorted(_folder().glob("[0-9]*.json"), reverse=True)[:count]
    return [msgspec.json.decode(path.read_bytes(), type=Arrival) for path in paths]


def _save(name: str, value: object) -> None:
    with _writing:
        draft = _folder() / "draft"
        draft.write_bytes(msgspec.json.encode(value))
        draft.replace(_folder() / f"{name}.json")


def _note(receiver: str, destination: str, key: str, body: bytes) -> None:
    now = time.time_ns()
    _save(str(now), Arrival(now // 1_000_000, receiver, destination, key, body))


def _on_mail(mail: Mail) -> None:
    key = mail.parsed["Message-ID"] or ""
    _note("Mail server", ", ".join(mail.recipients), key.strip("< ").partition("@")[0], mail.data)


def _on_request(request: Request, receiver: str = "Shop") -> None:
    _note(receiver, f"{request.method} {request.path}", request.key or "", request.body)


def _stripe(port: int) -> FakeStripe:
    """It remembers its refunds across restarts, since exactsend reads them back for days."""

    def on_request(request: Request) -> None:
        if request.method == "POST":
            _save("refunds", stripe.refunds)
            _on_request(request, "Stripe")

    stripe = FakeStripe(port=port, on_arrival=on_request)
    stripe.add_charge(1_250_000, "eur", charge_id=CHARGE)
    with suppress(FileNotFoundError):
        stripe.refunds += msgspec.json.decode((_folder() / "refunds.json").read_bytes())
    return stripe


@contextmanager
def listening() -> Iterator[None]:
    demo = State.load()
    with ExitStack() as stack:
        try:
            stack.enter_context(FakeSmtp(port=demo.smtp_port, on_arrival=_on_mail))
            stack.enter_context(FakeHttp(port=demo.http_port, dedupes=True, on_arrival=_on_request))
            stack.enter_context(_stripe(demo.stripe_port))
        except OSError as error:
            raise CommandError(f"A receiver cannot listen: {error.strerror}. --reset picks new ports.") from None
        yield


def run() -> None:
    told_to_stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: told_to_stop.set())
    with listening():
        while not told_to_stop.is_set():
            time.sleep(0.2)
        time.sleep(0.5)  # The worker was told to stop at the same moment, and may be in the middle of a send.
