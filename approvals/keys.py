"""Keys kept outside the database, and the MACs made with them."""

import hashlib
import hmac
import os
import secrets
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from approvals import conf


def write_once(path: Path, make: Callable[[], str]) -> str:
    """The text of a private file, made on first use. Processes that race all get the winner's."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(make())
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()


class Keyring:
    """The 32-byte keys `keys/PURPOSE-0001.key`, `-0002.key`… The newest signs, and all of them verify."""

    def __init__(self, folder: Path, purpose: str) -> None:
        self._folder, self._purpose = folder, purpose
        self._add(1)

    def _add(self, number: int) -> None:
        write_once(self._folder / f"{self._purpose}-{number:04}.key", lambda: secrets.token_hex(32) + "\n")
        self.reload()

    def reload(self) -> None:
        keys = [bytes.fromhex(path.read_text()) for path in sorted(self._folder.glob(f"{self._purpose}-*.key"))]
        self.by_id = {hashlib.sha256(b"exactsend key id\n" + key).hexdigest()[:8]: key for key in keys}
        self.newest = list(self.by_id.items())[-1]

    def rotate(self) -> None:
        self.reload()
        self._add(len(self.by_id) + 1)

    def find(self, key_id: str) -> bytes | None:
        if key_id not in self.by_id:
            self.reload()  # Another process may have rotated.
        return self.by_id.get(key_id)


@cache
def _keyring(home: Path, purpose: str) -> Keyring:
    return Keyring(home / "keys", purpose)


def keyring(purpose: str) -> Keyring:
    return _keyring(conf.home(), purpose)


def _tag(key: bytes, kind: str, message: bytes) -> str:
    # The kind keeps a MAC of one sort of record from passing for another.
    return hmac.digest(key, f"exactsend/1 {kind}\n".encode() + message, "sha256").hex()


def mac(kind: str, message: bytes) -> str:
    """`KEY_ID:TAG`, so that a MAC outlives the rotation of its key."""
    key_id, key = keyring("mac").newest
    return f"{key_id}:{_tag(key, kind, message)}"


def is_authentic(kind: str, message: bytes, claimed: str) -> bool:
    key_id, _, tag = claimed.partition(":")
    key = keyring("mac").find(key_id)
    return key is not None and hmac.compare_digest(_tag(key, kind, message).encode(), tag.encode())


def is_foreign(claimed: str) -> bool:
    """Whether a MAC names a key that this host lacks, which says nothing about the record itself."""
    key_id, named, _ = claimed.partition(":")
    return bool(named) and keyring("mac").find(key_id) is None


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
