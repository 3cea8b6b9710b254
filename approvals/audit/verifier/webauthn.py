"""Votes signed with a passkey: one check, made when the vote is cast and again on its receipt.

One click may decide hundreds of digests. The challenge commits to their Merkle root, so each vote keeps only its own
path to that root and learns nothing of the others.
"""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from hashlib import sha256
from typing import Any
from urllib.parse import urlsplit

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_der_public_key

from approvals.audit.verifier import Invalid, merkle

ES256, EDDSA, RS256 = -7, -8, -257
_PRESENT_AND_VERIFIED = 0b101
_FLAGS_AT, _SHORTEST_DATA = 32, 37


def encode(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")


def decode(text: str) -> bytes:
    return urlsafe_b64decode(text + "=" * (-len(text) % 4))


def challenge(decision: str, digests: Sequence[str], nonce: str = "") -> bytes:
    """What the passkey signs for one decision on these digests. A fresh `nonce` keeps it from being used twice."""
    places, subtree = _tree(frozenset(digests))
    return _challenge(decision, len(places), subtree(0, len(places)), nonce)


def batch(digest: str, digests: Sequence[str]) -> dict[str, Any]:
    """The `batch` member of the assertion that the vote on `digest` keeps."""
    places, subtree = _tree(frozenset(digests))
    if digest not in places:
        raise Invalid("The passkey signed other proposals, not this one.")
    proof = merkle.inclusion_proof(places[digest], len(places), subtree)
    return {"index": places[digest], "size": len(places), "proof": [encode(node) for node in proof]}


def verify_assertion(assertion: Mapping[str, Any], *, digest: str, decision: str) -> None:
    """Raise `Invalid` unless the assertion's key signed this decision on this digest, for a verified user.

    Whose key it is, and whether `rp_id` and `origin` are the right ones, is for the caller to know.
    """
    try:
        data, client_json = decode(assertion["authenticator_data"]), decode(assertion["client_data_json"])
        _check_client(json.loads(client_json), assertion, _expected(assertion, digest, decision))
        if len(data) < _SHORTEST_DATA or data[:_FLAGS_AT] != sha256(assertion["rp_id"].encode()).digest():
            raise Invalid("The passkey signed for another site.")
        if data[_FLAGS_AT] & _PRESENT_AND_VERIFIED != _PRESENT_AND_VERIFIED:
            raise Invalid("The passkey did not verify its user with a PIN, a fingerprint or the like.")
        _check_signature(assertion, data + sha256(client_json).digest())
    except InvalidSignature:
        raise Invalid("The passkey's signature is wrong.") from None
    except (AttributeError, KeyError, RecursionError, TypeError, UnsupportedAlgorithm, ValueError):
        raise Invalid("The passkey's assertion is malformed.") from None


@lru_cache(maxsize=4)
def _tree(digests: frozenset[str]) -> tuple[dict[str, int], merkle.Subtree]:
    ordered = sorted(digests)
    leaves = [merkle.leaf_hash(digest.encode()) for digest in ordered]
    subtree: Callable[[int, int], bytes] = cache(lambda start, end: merkle.root(leaves[start:end]))
    return {digest: index for index, digest in enumerate(ordered)}, subtree


def _challenge(decision: str, size: int, root: bytes, nonce: str) -> bytes:
    return sha256(f"exactsend-vote/1\n{decision}\n{size}\n{root.hex()}\n{nonce}".encode()).digest()


def _expected(assertion: Mapping[str, Any], digest: str, decision: str) -> bytes:
    place = assertion["batch"]
    proof = [decode(node) for node in place["proof"]]
    root = merkle.root_from(merkle.leaf_hash(digest.encode()), place["index"], place["size"], proof)
    return _challenge(decision, place["size"], root or b"", assertion.get("nonce", ""))


def _check_client(client: Mapping[str, Any], assertion: Mapping[str, Any], expected: bytes) -> None:
    if client["type"] != "webauthn.get" or client["challenge"] != encode(expected):
        raise Invalid("The passkey signed something other than this decision on this digest.")
    host = urlsplit(assertion["origin"]).hostname
    on_site = f".{host}".endswith(f".{assertion['rp_id']}")
    if client["origin"] != assertion["origin"] or client.get("crossOrigin") or not on_site:
        raise Invalid("The passkey signed on a page of another site.")


def _check_signature(assertion: Mapping[str, Any], signed: bytes) -> None:
    key, signature = load_der_public_key(decode(assertion["public_key"])), decode(assertion["signature"])
    algorithm = assertion["algorithm"]
    if algorithm == ES256 and isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1):
        key.verify(signature, signed, ec.ECDSA(SHA256()))
    elif algorithm == RS256 and isinstance(key, rsa.RSAPublicKey):
        key.verify(signature, signed, padding.PKCS1v15(), SHA256())
    elif algorithm == EDDSA and isinstance(key, ed25519.Ed25519PublicKey):
        key.verify(signature, signed)
    else:
        raise Invalid("The passkey's algorithm is not ES256, RS256 or EdDSA, or does not fit its key.")
