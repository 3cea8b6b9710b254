"""Votes signed by the approver.

A key counts because of its enrolment event, which carries a MAC. A row put into the database enrols nothing.
"""

import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import ip_address
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

import msgspec

from approvals import clock, conf, keys, registry
from approvals.actors import Actor
from approvals.audit.verifier import Invalid, webauthn
from approvals.errors import Refusal
from approvals.lifecycle import people
from approvals.models import AuditEvent

if TYPE_CHECKING:
    from django.contrib.auth.models import User

    from approvals.lifecycle.case import Case

TIME_TO_SIGN = 5 * 60_000
_ENROLLED, _REMOVED = "person.passkey_enrolled", "person.passkey_removed"


def rp_id() -> str:
    return urlsplit(conf.public_url()).hostname or ""


def obstacle() -> str:
    """Why no browser will use a passkey at this installation's address. Empty if they will."""
    url = urlsplit(conf.public_url())
    host = url.hostname or ""
    with suppress(ValueError):
        return (
            f"Passkeys cannot work at {ip_address(host)}, because browsers refuse them at an IP address. "
            "An administrator must set EXACTSEND_URL to an https host name, or to localhost."
        )
    if url.scheme == "https" or host.rpartition(".")[2] == "localhost":
        return ""
    return f"Passkeys cannot work at {host} without https. An administrator must change EXACTSEND_URL."


def enrol(user: "User", *, credential_id: bytes, public_key: bytes, algorithm: int) -> None:
    """For a passkey that its owner has just registered. `public_key` is DER, and `algorithm` is its COSE number."""
    key = {"credential_id": webauthn.encode(credential_id), "public_key": webauthn.encode(public_key)}
    people.record(user, _ENROLLED, actor=Actor.person(user), **key, algorithm=algorithm, rp_id=rp_id())


def remove(user: "User", *, credential_id: bytes, actor: Actor) -> None:
    people.record(user, _REMOVED, actor=actor, credential_id=webauthn.encode(credential_id))


def enrolled(user_id: object) -> dict[str, dict[str, Any]]:
    """A person's keys for this site, by credential id."""
    found, subject = {}, people.subject(user_id)
    for event in AuditEvent.objects.filter(subject=subject, name__in=[_ENROLLED, _REMOVED]).order_by("position"):
        if keys.is_authentic("event", bytes(event.body), event.mac) and event.content["subject"] == subject:
            found[event.content["data"]["credential_id"]] = event.content["data"]
        elif event.name == _REMOVED:
            found.clear()  # It cannot be told which was removed, as on a host that lacks the newest key.
    return {name: key for name, key in found.items() if key.get("rp_id") == rp_id()}


def request(decision: str, digests: list[str], actor: Actor) -> dict[str, Any]:
    """What the browser needs in order to ask for one touch that signs this decision on all these digests."""
    if not (credentials := list(enrolled(actor.user_id))):
        raise _refusal(obstacle() or "You have no passkey yet. Add one under Your account, then come back.")
    stamp = f"{clock.now()}.{secrets.token_hex(8)}"
    nonce = f"{stamp}.{keys.mac('vote nonce', f'{actor.scope} {stamp}'.encode())}"
    challenge = webauthn.encode(webauthn.challenge(decision, digests, nonce))
    return {"challenge": challenge, "rp_id": rp_id(), "credentials": credentials, "nonce": nonce, "digests": digests}


_Base64 = Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9_-]*\Z", max_length=4000)]


class _Signed(msgspec.Struct, forbid_unknown_fields=True):
    credential_id: _Base64
    authenticator_data: _Base64
    client_data_json: _Base64
    signature: _Base64
    nonce: str
    digests: Annotated[list[str], msgspec.Meta(max_length=registry.MAX_BATCH)]


@dataclass
class Assertion:
    """A form's `assertion` field. The ballots of a batch share one, so that it is parsed and looked up once."""

    text: str
    _keys: dict[Any, dict[str, dict[str, Any]]] = field(default_factory=dict)

    @cached_property
    def signed(self) -> _Signed:
        if not self.text:
            why = obstacle() or "That needs JavaScript."
            raise _refusal(f"This action type takes only votes signed with a passkey. {why}")
        try:
            return msgspec.json.decode(self.text, type=_Signed)
        except (ValueError, msgspec.DecodeError):
            raise _refusal("The passkey's assertion is malformed.") from None

    def key(self, actor: Actor) -> dict[str, Any]:
        if actor.user_id not in self._keys:
            self._keys[actor.user_id] = enrolled(actor.user_id)
        if (key := self._keys[actor.user_id].get(self.signed.credential_id)) is None:
            raise _refusal("That passkey is not one of yours.")
        return {name: key[name] for name in ("public_key", "algorithm", "rp_id")}


def check(case: "Case", assertion: Assertion | str | None, decision: str, actor: Actor) -> dict[str, Any]:
    """Verify that this person signed this decision on this digest, and return what the vote keeps of it."""
    given = assertion if isinstance(assertion, Assertion) else Assertion(assertion or "")
    kept, digest = msgspec.structs.asdict(given.signed), case.revision.digest
    _check_nonce(kept["nonce"], case, actor)
    try:
        kept["batch"] = webauthn.batch(digest, kept.pop("digests"))
        kept |= given.key(actor) | {"origin": "{0.scheme}://{0.netloc}".format(urlsplit(conf.public_url()))}
        webauthn.verify_assertion(kept, digest=digest, decision=str(decision))
    except Invalid as error:
        raise _refusal(str(error)) from None
    return kept


def _check_nonce(nonce: str, case: "Case", actor: Actor) -> None:
    stamp, _, mac = nonce.rpartition(".")
    is_ours = keys.is_authentic("vote nonce", f"{actor.scope} {stamp}".encode(), mac)
    if not is_ours or case.now > int(stamp.partition(".")[0]) + TIME_TO_SIGN:
        raise _refusal("The passkey's signature is too old, or was not asked of you. Sign again.")
    if any(vote.assertion and vote.assertion.get("nonce") == nonce for vote in case.votes):
        raise _refusal("That signature has already been counted once. Sign again.")


def _refusal(message: str) -> Refusal:
    return Refusal("passkey-required", message)
