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

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from approvals import conf
from approvals.errors import Refusal

KEY_SIZE = 32
ROTATIONS = "audit:keys"
"""The subject of the events that name each new key."""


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


class WrongKeys(Refusal, ImproperlyConfigured):
    """It stops start-up, and refuses the request of a process that is already running."""

    def __init__(self, folder: Path, missing: str) -> None:
        super().__init__(
            "keys-differ",
            f"This database was written with the key {missing}, which is not in {folder}. Point EXACTSEND_HOME at the "
            "installation's own folder, or copy its keys there. Nothing is written under other keys.",
        )


def id_of(key: bytes) -> str:
    return hashlib.sha256(b"exactsend key id\n" + key).hexdigest()[:8]


class Keyring:
    """The 32-byte keys `keys/mac-0001.key`, `-0002.key`… The newest signs, and all of them verify."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._fits = folder, False
        self.by_id: dict[str, bytes] = {}
        self.reload()

    def reload(self) -> None:
        self._paths = sorted(self._folder.glob("mac-[0-9][0-9][0-9][0-9].key"))
        found = {id_of(key): key for key in map(_read_key, self._paths)}
        # Keys that have changed under a running process are checked again before it writes with them.
        self._fits, self.by_id = self._fits and found == self.by_id, found

    def add(self, key: bytes) -> None:
        """Of processes that race to add the next key, one wins."""
        number = int(self._paths[-1].stem[-4:]) + 1 if self._paths else 1
        write_once(self._folder / f"mac-{number:04}.key", lambda: key.hex() + "\n")
        self.reload()

    def find(self, key_id: str) -> bytes | None:
        if key_id not in self.by_id:
            self.reload()  # Another process may have rotated.
        return self.by_id.get(key_id)

    @property
    def newest(self) -> tuple[str, bytes]:
        """The key to write with, and its id."""
        if not self._fits:
            self.fit()
        return next(reversed(self.by_id.items()))

    def fit(self) -> None:
        """Raise `WrongKeys` unless these are the database's keys. Only a database without events gets a new one."""
        self.reload()
        events = apps.get_model("approvals", "AuditEvent").objects.order_by("id")
        # Several, so that one damaged event reads as damage and not as another installation's.
        earliest = list(events.values_list("mac", flat=True)[:20])
        if earliest and not any(self.find(mac.partition(":")[0]) for mac in earliest):
            raise WrongKeys(self._folder, ascii(earliest[0][:8]))
        for rotation in events.filter(subject=ROTATIONS) if earliest else ():
            genuine = is_authentic("event", rotation.body, rotation.mac)
            if genuine and not self.find(key_id := rotation.content["data"]["key_id"]):
                raise WrongKeys(self._folder, ascii(key_id))
        if not self.by_id:
            self.add(secrets.token_bytes(KEY_SIZE))
        self._fits = True


def _read_key(path: Path) -> bytes:
    with suppress(ValueError):
        if len(key := bytes.fromhex(path.read_text("utf-8-sig"))) == KEY_SIZE:
            return key
    raise ImproperlyConfigured(f"{path} must hold {2 * KEY_SIZE} hexadecimal digits. Put it back from a backup.")


@cache
def _keyring(_home: object) -> Keyring:
    return Keyring(conf.home() / "keys")


def keyring() -> Keyring:
    # Cached by the setting as it stands: building a path would cost more than the MAC does.
    return _keyring(getattr(settings, "EXACTSEND_HOME", None))


@cache
def _keyed(key: bytes, kind: str) -> hmac.HMAC:
    # The kind keeps a MAC of one sort of record from passing for another.
    return hmac.new(key, f"exactsend/1 {kind}\n".encode(), "sha256")


def _tag(key: bytes, kind: str, message: bytes) -> str:
    # Not hmac.digest, which lets go of the GIL at every call and must then queue for it.
    tag = _keyed(key, kind).copy()
    tag.update(message)
    return tag.hexdigest()


def mac(kind: str, message: bytes) -> str:
    """`KEY_ID:TAG`, so that a MAC outlives the rotation of its key."""
    key_id, key = keyring().newest
    return f"{key_id}:{_tag(key, kind, message)}"


def is_authentic(kind: str, message: bytes, claimed: str) -> bool:
    key_id, _, tag = claimed.partition(":")
    key = keyring().find(key_id)
    return key is not None and hmac.compare_digest(_tag(key, kind, message).encode(), tag.encode())


def is_foreign(claimed: str) -> bool:
    """Whether a MAC names a key that this host lacks, which says nothing about the record itself."""
    key_id, named, _ = claimed.partition(":")
    return bool(named) and keyring().find(key_id) is None


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
