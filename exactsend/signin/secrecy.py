"""Encryption, under the keys outside the database, for the secrets of signing in that the database must hold."""

import base64
import hmac
import os
from typing import Any

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.core.exceptions import ImproperlyConfigured
from django.core.signing import JSONSerializer

from approvals import keys

_VERSION = "v1"
_NONCE = 12


def encrypt(plain: bytes) -> str:
    """`v1:KEY_ID:BASE64`, so that a secret outlives the rotation of its key."""
    (key_id, key), nonce = keys.keyring().newest, os.urandom(_NONCE)
    return f"{_VERSION}:{key_id}:{base64.b64encode(nonce + _cipher(key).encrypt(nonce, plain, None)).decode()}"


def decrypt(stored: str) -> bytes:
    version, key_id, encoded = stored.split(":")
    if version != _VERSION or (key := keys.keyring().find(key_id)) is None:
        raise ImproperlyConfigured("This host's EXACTSEND_HOME lacks the key of a stored second factor.")
    sealed = base64.b64decode(encoded)
    return _cipher(key).decrypt(sealed[:_NONCE], sealed[_NONCE:], None)


def _cipher(key: bytes) -> AESGCM:
    return AESGCM(hmac.digest(key, b"exactsend/1 sign-in secrets", "sha256"))


class SessionSerializer(JSONSerializer):
    """Django only signs a session, and it holds a new TOTP secret while the person scans it."""

    def dumps(self, obj: Any) -> bytes:
        return encrypt(super().dumps(obj)).encode()

    def loads(self, data: bytes) -> Any:
        return super().loads(decrypt(data.decode()))
