"""Checkpoints kept outside the database: the latest under a fixed name, and each day's first for good."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files import locks
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, Storage, storages
from django.core.signals import setting_changed
from django.dispatch import receiver

from approvals import clock, conf
from approvals.audit.verifier import Invalid
from approvals.audit.verifier.notes import Checkpoint
from approvals.errors import Refusal

logger = logging.getLogger(__name__)

LATEST, _SPARE, _ARCHIVE = "latest.checkpoint", "spare.checkpoint", "archive"
_JOINED, _WAITING = "joined", "waiting"


class _HomeStorage(FileSystemStorage):
    """Replaces a file in one step, so that a reader or a power cut finds either the old text or the new."""

    def _save(self, name: str, content: Any) -> str:
        path = Path(self.path(name))
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self.location, delete=False) as draft:
            draft.write(content.read())
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(path)
        return name


@cache
def storage() -> Storage:
    if entry := getattr(settings, "EXACTSEND_CHECKPOINT_STORAGE", None):
        return storages.create_storage(entry)
    return _HomeStorage(conf.home() / "checkpoints", allow_overwrite=True)


def is_shared() -> bool:
    """Whether every host is known to read the same checkpoints."""
    return not isinstance(storage(), _HomeStorage)


@receiver(setting_changed)
def _forget_storage(**_: Any) -> None:
    storage.cache_clear()


@contextmanager
def _failing_as(verb: str) -> Iterator[None]:
    """Each backend has errors of its own, whose text may name credentials."""
    try:
        yield
    except Exception as error:
        logger.exception("The checkpoint storage cannot be %s.", verb)
        message = f"The checkpoint storage cannot be {verb} ({type(error).__name__}), so a restore would go unseen."
        raise Refusal("check-unavailable", message) from error


@_failing_as("read")
def latest() -> str:
    """The newest checkpoint's note, or "" if there is none. Its signature is not checked."""
    # A storage that cannot replace a file in one step is always rewriting at most one of the two.
    for name in (LATEST, _SPARE, LATEST):
        with suppress(Invalid):
            Checkpoint.parse(note := _read(name))
            return note
    return ""


@_failing_as("written")
def publish(note: str, *, replacing: str | None = None) -> None:
    """The caller holds the log's lock, or else names the checkpoint in this host's home that `note` continues.

    Such a caller only catches up, and may be a page, so it never waits for another writer.
    """
    with _turn(wait=replacing is None) as is_ours:
        if not is_ours or replacing not in (None, latest()):
            return
        if not storage().exists(daily := f"{_ARCHIVE}/{clock.iso(clock.estimate())[:10]}.checkpoint"):
            _write(daily, note)
        if is_shared():
            _write(_SPARE, note)
        _write(LATEST, note)


def join(now: int) -> int:
    """When this host first found a log of which it had no checkpoint."""
    return _first_time(_JOINED, "log", now)


@_failing_as("read")
def has_joined() -> bool:
    return storage().exists(_JOINED)


def waiting_since(signed_at: int, now: int) -> int:
    """When this host first found that nobody had vouched for the database since `signed_at`."""
    return _first_time(_WAITING, str(signed_at), now)


@_failing_as("written")
def archive(label: str, note: str) -> None:
    _write(f"{_ARCHIVE}/{label}.checkpoint", note)


@_failing_as("read")
def archived() -> list[tuple[str, str]]:
    """Each kept checkpoint's name and note."""
    try:
        names = storage().listdir(_ARCHIVE)[1]
    except FileNotFoundError:
        names = []
    paths = [f"{_ARCHIVE}/{name}" for name in sorted(names) if name.endswith(".checkpoint")]
    # An empty file is one whose writer has only just made it.
    return [(path, note) for path in paths if (note := _read(path))]


@contextmanager
def _turn(*, wait: bool) -> Iterator[bool]:
    """The processes of one host write one at a time. Closing the file releases its lock."""
    if is_shared():
        yield True
        return
    with (conf.home() / "checkpoints.lock").open("a") as file:
        yield locks.lock(file, locks.LOCK_EX if wait else locks.LOCK_EX | locks.LOCK_NB)


@_failing_as("written")
def _first_time(name: str, occasion: str, now: int) -> int:
    noted, _, at = _read(name).partition(" ")
    if noted == occasion and at.isdecimal():
        return int(at)
    _write(name, f"{occasion} {now}")
    return now


def _read(name: str) -> str:
    try:
        with storage().open(name) as file:
            return str(file.read(), "utf-8", "replace")
    except FileNotFoundError:
        return ""
    except Exception:
        if storage().exists(name):  # Backends differ in how they report a missing file.
            raise
        return ""


def _write(name: str, note: str) -> None:
    if storage().get_available_name(name) != name:
        storage().delete(name)
    storage().save(name, ContentFile(note.encode()))
