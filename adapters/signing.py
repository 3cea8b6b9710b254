"""Standard Webhooks signatures, scheme v1."""

import base64
import hmac
import time

_SHORTEST_KEY = 24


def signing_key(secret: str) -> bytes:
    """The key inside a `whsec_…` secret. Raises `ValueError`, whose message never holds the secret."""
    encoded = secret.strip().removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < _SHORTEST_KEY:
        raise ValueError(f"must be whsec_ followed by the base64 of at least {_SHORTEST_KEY} random bytes")
    return key


def signature_headers(secret: str, message_id: str, body: bytes, *, timestamp: int | None = None) -> dict[str, str]:
    """The three headers for one attempt. `message_id` stays the same across attempts; `timestamp` is in seconds."""
    seconds = int(time.time()) if timestamp is None else timestamp
    mac = hmac.new(signing_key(secret), f"{message_id}.{seconds}.".encode(), "sha256")
    mac.update(body)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(seconds),
        "webhook-signature": f"v1,{base64.b64encode(mac.digest()).decode()}",
    }
