"""SQLite in the home folder, or the PostgreSQL that DATABASE_URL names."""

from typing import Any

from exactsend.settings.environment import EXACTSEND_HOME, env

SQLITE_OPTIONS = {
    # SQLite ignores select_for_update, so a transaction takes the write lock as it begins.
    "transaction_mode": "IMMEDIATE",
    "timeout": 60,
    # FULL makes a commit durable. An intent lost to a power cut could otherwise be sent twice.
    "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
}


def _database() -> dict[str, Any]:
    if url := env.str("DATABASE_URL", default="").strip():
        return dict(env.db_url_config(url))
    return {"ENGINE": "django.db.backends.sqlite3", "NAME": EXACTSEND_HOME / "db.sqlite3", "OPTIONS": SQLITE_OPTIONS}


DATABASES = {"default": _database() | {"CONN_MAX_AGE": None}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
