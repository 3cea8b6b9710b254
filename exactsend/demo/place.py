"""Where a demo lives. It shares no key, table, queue or setting with a real installation."""

import fcntl
import hashlib
import os
import random
import secrets
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import msgspec
from django.conf import settings
from django.core.management import CommandError
from django.db import connection

from exactsend.home import DEMO_MARKER, home_folder

# Any other could point the demo at real providers, chat channels or single sign-on.
_KEPT = {"EXACTSEND_LOG_FORMAT", "EXACTSEND_LOG_LEVEL", "EXACTSEND_METRICS_TOKEN", "EXACTSEND_PGBOUNCER"}


class State(msgspec.Struct):
    """What must stay the same from one run to the next. The ports are part of every approved envelope."""

    password: str
    smtp_port: int
    http_port: int
    stripe_port: int
    token: str = ""

    @classmethod
    def new(cls) -> "State":
        # Below the range that the system hands to outgoing connections, which could take a port between two runs.
        smtp, http, stripe = islice(filter(_is_free, random.sample(range(20_000, 30_000), 100)), 3)
        return cls(f"demo-{secrets.token_hex(6)}", smtp, http, stripe)

    @classmethod
    def load(cls) -> "State":
        return msgspec.json.decode((home_folder() / DEMO_MARKER).read_bytes(), type=cls)

    def save(self) -> None:
        draft = home_folder() / f"{DEMO_MARKER}.new"
        draft.write_bytes(msgspec.json.encode(self))
        draft.replace(home_folder() / DEMO_MARKER)


def _is_free(port: int) -> bool:
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def enter() -> Path:
    """Point this process's environment at the demo, and return its home."""
    if not os.environ.get("DATABASE_URL", "").strip().lower().startswith("postgres"):
        os.environ.pop("DATABASE_URL", None)  # A SQLite file named there is a real installation's.
    # Keys and tables belong together, so each database has a home of its own, and each home a schema and a queue.
    name = hashlib.sha256(f"{home_folder()} {os.environ.get('DATABASE_URL', '').strip()}".encode()).hexdigest()[:12]
    home = home_folder() / (f"demo-{name}" if "DATABASE_URL" in os.environ else "demo")
    try:
        home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise CommandError(f"Cannot use {home.parent} as EXACTSEND_HOME: {error.strerror}.") from None
    for variable in [variable for variable in os.environ if variable.startswith("EXACTSEND_")]:
        if variable not in _KEPT:
            del os.environ[variable]
    os.environ.setdefault("EXACTSEND_LOG_LEVEL", "warning")  # Keeps the welcome on the screen.
    os.environ["DJANGO_SETTINGS_MODULE"] = "exactsend.demo.settings"
    os.environ["EXACTSEND_HOME"] = str(home)
    os.environ["EXACTSEND_QUEUE"] = f"exactsend_demo_{name}"
    os.environ["EXACTSEND_ACTIONS"] = str(Path(__file__).with_name("actions.py"))
    if not (home / DEMO_MARKER).exists():
        if any(home.iterdir()):
            raise CommandError(f"{home} holds files that are not the demo's. Move them, or set another EXACTSEND_HOME.")
        State.new().save()
    return home


@contextmanager
def occupied(home: Path) -> Iterator[None]:
    folder = os.open(home, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise CommandError("A demo is already running. Stop it first, or set another EXACTSEND_HOME.") from None
    try:
        yield
    finally:
        os.close(folder)


def _schema() -> str:
    return settings.CELERY_TASK_DEFAULT_QUEUE


def is_furnished() -> bool:
    """Whether an earlier run set everything up, and its database is still there."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SHOW search_path")
            if cursor.fetchone() != (_schema(),):
                raise CommandError("The demo cannot select its own schema. Connect to PostgreSQL without a pooler.")
    return bool(State.load().token and connection.introspection.table_names())


def start_afresh(home: Path) -> None:
    msgspec.structs.replace(State.load(), token="").save()
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"DROP SCHEMA IF EXISTS {_schema()} CASCADE")
            cursor.execute(f"CREATE SCHEMA {_schema()}")
    connection.close()
    # The keys stay, since the settings have already read one.
    for path in set(home.iterdir()) - {home / DEMO_MARKER, home / "keys"}:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
