"""The environment, and the private folder that holds keys and embedded data."""

import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import environ

from exactsend.home import home_folder

env = environ.Env()

EXACTSEND_HOME = home_folder()
EXACTSEND_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)


def secret_key() -> str:
    """Django's key, made on first run. Linking a finished file into place lets racing processes agree on one."""
    path = EXACTSEND_HOME / "secret_key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=EXACTSEND_HOME) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            path.hardlink_to(Path(draft.name))
    return path.read_text().strip()
