"""SQLite in the home folder, or the PostgreSQL that DATABASE_URL names."""

from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from exactsend.settings.environment import EXACTSEND_HOME, env, flag, text

_SQLITE_OPTIONS = {
    # SQLite ignores select_for_update, so a transaction takes the write lock as it begins.
    "transaction_mode": "IMMEDIATE",
    "timeout": 60,
    # FULL makes a commit durable. An intent lost to a power cut could otherwise be sent twice.
    "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
}

# Without these, a process waits for ever on a server that has dropped off the network.
_POSTGRESQL_OPTIONS = {
    "application_name": "exactsend",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 5,
    "keepalives_count": 2,
    "tcp_user_timeout": 15_000,
}

# The message leaves the URL out, since it may hold a password.
_BAD_URL = (
    "DATABASE_URL must look like postgres://USER:PASSWORD@HOST:5432/NAME or sqlite:////absolute/path. "
    "Percent-encode any of @ : / ? # in the password."
)


EXACTSEND_PGBOUNCER = flag("EXACTSEND_PGBOUNCER")


def _sqlite(path: Path) -> dict[str, Any]:
    try:
        # SQLite would create it readable by everyone. It gives its journal this file's mode.
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot create the database {path}: {error.strerror}.") from None
    return {"ENGINE": "django.db.backends.sqlite3", "NAME": str(path), "OPTIONS": _SQLITE_OPTIONS}


def _postgresql(config: dict[str, Any]) -> dict[str, Any]:
    options = _POSTGRESQL_OPTIONS | config.get("OPTIONS", {})
    if EXACTSEND_PGBOUNCER:
        # Prepared statements and cursors live in a session, and a pooler changes the session between transactions.
        return config | {"OPTIONS": options, "DISABLE_SERVER_SIDE_CURSORS": True}
    # Only approvals.sql's statements are prepared. The ORM binds on the client, so its queries are planned afresh.
    return config | {"OPTIONS": options | {"prepare_threshold": 0}}


def _database(url: str) -> dict[str, Any]:
    if not url:
        return _sqlite(EXACTSEND_HOME / "db.sqlite3")
    scheme = url.partition("://")[0].lower()
    if scheme not in {"postgres", "postgresql", "sqlite"}:
        raise ImproperlyConfigured(_BAD_URL)
    try:
        config = env.db_url_config(url)
    except ValueError:
        raise ImproperlyConfigured(_BAD_URL) from None
    if config.get("NAME", "") in {"", ":memory:"} or "@" in config["NAME"]:
        raise ImproperlyConfigured(_BAD_URL)
    return _sqlite(Path(config["NAME"]).absolute()) if scheme == "sqlite" else _postgresql(config)


DATABASES: dict[str, dict[str, Any]] = {"default": _database(text("DATABASE_URL")) | {"CONN_MAX_AGE": None}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
