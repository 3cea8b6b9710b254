"""The receipt's format, and its check. docs/receipts.md describes both."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import msgspec
import rfc8785

from adapters import jsontext
from approvals.audit.verifier import Invalid, merkle, notes, rules
from approvals.audit.verifier.history import Event, History, text_sha256
from approvals.audit.verifier.notes import Checkpoint, PublicKey

SCHEME = "exactsend-receipt/1"
_MEMBERS = ("scheme", "manifest", "payload", "events", "checkpoint", "signature")


class Entry(msgspec.Struct, forbid_unknown_fields=True):
    """One event. `record` is the exact text that was hashed, and `note` is null once erased."""

    record: str
    note: str | None
    index: int
    proof: list[str]


@dataclass(frozen=True)
class Proved:
    receipt: Mapping[str, Any]
    history: History
    checkpoint: Checkpoint


def readable(history: History, texts: Sequence[str | None]) -> dict[str, Any]:
    """The members that repeat, for people, what the events say. `texts` holds each event's note."""

    def note(event: Event | None) -> str | None:
        return texts[event.position - 1] if event else None

    def attempt(start: Event) -> dict[str, Any]:
        result = history.results.get(start.data["attempt"])
        return {
            "number": start.data["attempt"],
            "started_at": start.at,
            "finished_at": result.at if result else None,
            "outcome": result.data["outcome"] if result else None,
            "detail": note(result),
        }

    def vote(event: Event) -> dict[str, Any]:
        names = ("approver", "roles", "decision", "revision", "digest", "decided_at", "expires_at", "assertion")
        spent = any(event is each for each in history.spent)
        return {**{name: event.data[name] for name in names}, "comment": note(event), "spent": spent}

    request, revision = history.request, history.revisions[-1].data
    governed = history.starts[:1] or list(history.votes.values())[-1:]
    return {
        "proposal": request.subject,
        "type": request.data["type"],
        "status": history.status,
        "proposer": request.actor,
        "proposed_at": request.at,
        **{name: revision[name] for name in ("revision", "digest", "window", "quorum", "amount", "currency")},
        "direct": history.direct,
        "policy": governed[0].data["policy"] if governed else None,
        "votes": [vote(event) for event in history.votes.values()],
        "attempts": [attempt(start) for start in history.starts],
        "confirmation": {
            "provider_ref": note(history.reference) or None,
            "verified": history.verified,
            "resolved_by": history.resolution.actor if history.resolution else None,
        },
        "erased_at": history.erasure.at if history.erasure else None,
    }


def payload_member(payload: bytes) -> dict[str, str]:
    try:
        return {"text": payload.decode()}
    except UnicodeDecodeError:
        return {"base64": notes.encode(payload)}


def statement(receipt: Mapping[str, Any]) -> str:
    """The text that `signature` signs. Inclusion proofs alone cannot show that no event was cut from the end."""
    signed = rfc8785.dumps({name: value for name, value in receipt.items() if name != "signature"})
    return f"{SCHEME}\n{sha256(signed).hexdigest()}\n"


def verify(text: bytes, keys: Collection[PublicKey]) -> Proved:
    """Raises `Invalid`, with the reason."""
    try:
        receipt = jsontext.loads(text)
    except ValueError as error:
        raise Invalid(f"This is not a receipt: it is not UTF-8 JSON ({error}).") from None
    proved = check(receipt, keys)
    with _reading("signature"):
        signed = notes.verify(receipt["signature"], keys)
        if len(notes.split(receipt["signature"])[1]) > 1 or signed != statement(receipt):
            raise Invalid("The receipt was changed after it was signed.")
    return proved


def check(receipt: Any, keys: Collection[PublicKey]) -> Proved:
    """All but the receipt's own signature."""
    if not isinstance(receipt, dict) or not str(receipt.get("scheme")).startswith("exactsend-receipt/"):
        raise Invalid(f"This is not a receipt: it has no `scheme` of {SCHEME}.")
    if receipt["scheme"] != SCHEME:
        raise Invalid(f"The receipt's scheme is {receipt['scheme'][:40]!a}. This version knows only {SCHEME}.")
    with _reading("checkpoint"):
        checkpoint = Checkpoint.parse(receipt["checkpoint"], keys)
    with _reading("events"):
        entries = msgspec.convert(receipt["events"], list[Entry])
        history = _history(entries, checkpoint)
        expected = readable(history, [entry.note for entry in entries])
        rules.check(history)
    if unknown := receipt.keys() - {*expected, *_MEMBERS}:
        raise Invalid(f"The receipt has a member that does not belong: {min(unknown)[:40]!a}.")
    for name, value in expected.items():
        with _reading(name):
            if rfc8785.dumps(receipt[name]) != rfc8785.dumps(value):
                raise Invalid("It is not what the logged events say.")
    _check_content(receipt, history)
    return Proved(receipt, history, checkpoint)


@contextmanager
def _reading(member: str) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Invalid(f"`{member}`: {error}") from None
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError, msgspec.ValidationError):
        raise Invalid(f"`{member}`: It is missing or malformed.") from None


def _history(entries: Sequence[Entry], checkpoint: Checkpoint) -> History:
    bodies = [entry.record.encode() for entry in entries]
    for number, (entry, body) in enumerate(zip(entries, bodies, strict=True), 1):
        proof = [notes.decode(node) for node in entry.proof]
        if not merkle.is_included(merkle.leaf_hash(body), entry.index, checkpoint.size, proof, checkpoint.root):
            raise Invalid(f"Event {number} is not in the log that the checkpoint signs: it or its proof was changed.")
    history = History(jsontext.loads(bodies[0])["subject"], bodies)
    for entry, event in zip(entries, history.events, strict=True):
        if not (history.is_erased(event) if entry.note is None else text_sha256(entry.note) == event.note_sha256):
            raise Invalid(f"The note of event {event.position} is not the one that was logged.")
    return history


def _check_content(receipt: Mapping[str, Any], history: History) -> None:
    if history.erasure:
        for name in ("manifest", "payload"):
            with _reading(name):
                if receipt[name] is not None:
                    raise Invalid("The events say that it was erased.")
        return
    with _reading("manifest"):
        manifest = receipt["manifest"]
        if (digest := sha256(rfc8785.dumps(manifest)).hexdigest()) != receipt["digest"]:
            raise Invalid(f"Its digest is {digest}, but {receipt['digest']} was logged.")
        for name in ("proposal", "type", "revision", "window", "quorum"):
            if manifest[name] != receipt[name]:
                raise Invalid(f"Its {name} is not the one that was logged.")
    with _reading("payload"):
        [(form, content)] = receipt["payload"].items()
        payload = {"text": str.encode, "base64": notes.decode}[form](content)  # type: ignore[operator]
        if sha256(payload).hexdigest() != manifest["payload_sha256"]:
            raise Invalid("These are not the bytes that the manifest names.")
