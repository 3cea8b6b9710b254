"""Signed notes and checkpoints, as in C2SP's signed-note and tlog-checkpoint, with Ed25519."""

import re
from base64 import b64decode, b64encode
from collections.abc import Collection
from dataclasses import dataclass
from hashlib import sha256

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from approvals.audit.verifier import Invalid

_ED25519 = b"\1"
_ID_SIZE = 4
_KEY = re.compile(r"([^\s+]+)\+([0-9a-fA-F]{8})\+(A[A-Za-z0-9+/]{43})")
_SIGNATURE = re.compile(r"— ([^\s+]+) (\S+)")
_FORBIDDEN = re.compile(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]")
_CHECKPOINT = re.compile(r"(\S+)\n(0|[1-9][0-9]{0,18})\n(\S{44})\n")


def encode(data: bytes) -> str:
    return b64encode(data).decode()


def decode(text: str) -> bytes:
    """Only the one spelling that `encode` gives, so that no character can change unnoticed."""
    try:
        if encode(data := b64decode(text)) == text:
            return data
    except ValueError:
        pass
    raise Invalid(f"{text[:60]!a} is not base64.")


@dataclass(frozen=True)
class PublicKey:
    name: str
    raw: bytes

    @classmethod
    def parse(cls, text: str) -> "PublicKey":
        if match := _KEY.fullmatch(text):
            key = cls(match[1], decode(match[3])[1:])
            if str(key) == f"{match[1]}+{match[2].lower()}+{match[3]}":
                return key
            raise Invalid("The key's parts do not fit together. A character was probably lost or changed in copying.")
        raise Invalid(
            "That is not a key, or a file of keys. `exactsend public_key` prints one, in the form NAME+ID+BASE64."
        )

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.raw).digest()[:_ID_SIZE]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{encode(_ED25519 + self.raw)}"


class Signer:
    def __init__(self, name: str, seed: bytes) -> None:
        self._private = Ed25519PrivateKey.from_private_bytes(seed)
        self.public = PublicKey(name, self._private.public_key().public_bytes_raw())

    def sign(self, text: str) -> str:
        return f"{text}\n— {self.public.name} {encode(self.public.id + self._private.sign(text.encode()))}\n"


def split(note: str) -> tuple[str, list[tuple[str, bytes]]]:
    """A note's text, and the key name and bytes of each signature. Nothing is verified."""
    text, gap, block = note.rpartition("\n\n")
    lines = [_SIGNATURE.fullmatch(line) for line in block.removesuffix("\n").split("\n")]
    if not gap or not block.endswith("\n") or not all(lines) or _FORBIDDEN.search(note):
        raise Invalid("A signed note is malformed.")
    return text + "\n", [(line[1], decode(line[2])) for line in lines if line]


def verify(note: str, keys: Collection[PublicKey]) -> str:
    """The text of a note that one of these keys signed. Signatures by other keys are ignored."""
    text, signatures = split(note)
    known = {(key.name, key.id): key for key in keys}
    ours = [(known[name, blob[:_ID_SIZE]], blob) for name, blob in signatures if (name, blob[:_ID_SIZE]) in known]
    if not ours:
        name, blob = signatures[0]
        raise Invalid(f"It was signed with another key: {f'{name[:80]}+{blob[:_ID_SIZE].hex()}'!a}.")
    try:
        for key, blob in ours:
            Ed25519PublicKey.from_public_bytes(key.raw).verify(blob[_ID_SIZE:], text.encode())
    except InvalidSignature:
        raise Invalid("The signature does not match what it signs.") from None
    return text


@dataclass(frozen=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes

    @classmethod
    def parse(cls, note: str, keys: Collection[PublicKey] | None = None) -> "Checkpoint":
        """Without `keys`, the signature is not looked at."""
        if not (match := _CHECKPOINT.fullmatch(split(note)[0] if keys is None else verify(note, keys))):
            raise Invalid("The signed note is not a checkpoint.")
        return cls(match[1], int(match[2]), decode(match[3]))

    def __str__(self) -> str:
        return f"{self.origin}\n{self.size}\n{encode(self.root)}\n"
