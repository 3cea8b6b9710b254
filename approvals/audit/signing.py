"""The Ed25519 keys. Each is derived from a MAC key, so that there is one file to back up and one thing to rotate."""

import hmac
import secrets
from functools import cache

from django.db import transaction

from approvals import keys, sql
from approvals.actors import Actor
from approvals.audit import events
from approvals.audit.verifier.notes import PublicKey, Signer


@cache
def _signer(key: bytes) -> Signer:
    return Signer(f"exactsend/{keys.id_of(key)}", hmac.digest(key, b"exactsend/1 signing key", "sha256"))


def signer() -> Signer:
    ring = keys.keyring()
    ring.reload()  # So that a rotation takes effect without a restart.
    return _signer(ring.newest[1])


def public_keys() -> list[PublicKey]:
    """Oldest first."""
    ring = keys.keyring()
    ring.reload()
    return [_signer(key).public for key in ring.by_id.values()]


def rotate(*, actor: Actor) -> PublicKey:
    """Sign and MAC with a new key from now on. The old ones stay, to verify what they signed."""
    ring, key = keys.keyring(), secrets.token_bytes(keys.KEY_SIZE)
    public = _signer(key).public
    with transaction.atomic():
        sql.lock_name(keys.ROTATIONS)
        ring.fit()
        # Under the old key, so that a host which lacks the new one can trust the news.
        events.append(keys.ROTATIONS, "keys.rotated", actor=actor, key_id=keys.id_of(key), public_key=str(public))
        ring.add(key)
    return public
