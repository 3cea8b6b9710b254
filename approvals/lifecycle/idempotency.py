"""Telling a repeated request from a new one."""

from collections.abc import Collection, Mapping
from typing import Any

from django.db.models import QuerySet

from adapters import jsontext
from approvals import keys
from approvals.actors import Actor
from approvals.errors import Refusal
from approvals.lifecycle import fields, store
from approvals.lifecycle.case import Case
from approvals.models import Proposal
from approvals.sql import Among, Prepared


def key_sha256(key: str, actor: Actor) -> str:
    """A key is stored as a hash, scoped to its proposer, so that it outlives the erasure of what it may say."""
    return keys.sha256(f"{actor.scope} {key}".encode(errors="surrogatepass"))


def request_sha256(type_name: str, target: str, draft: Mapping[str, Any]) -> str:
    # The window is left out, because an agent that replays a call computes it from a new "now".
    return keys.sha256(jsontext.dumps([type_name.lower(), target, draft], sort_keys=True))


@Prepared
def _under_keys() -> QuerySet[Any, Any]:
    return Proposal.objects.filter(Among("key_sha256", "keys")).values_list("id")


def originals(hashed_keys: Collection[str]) -> dict[str | None, Case]:
    ids = [row[0] for row in _under_keys(keys=list(hashed_keys))] if hashed_keys else []
    return {case.proposal.key_sha256: case for case in store.load(ids).values()}


def check_same_request(original: Case, given: object) -> None:
    """`given` has not been validated, and need not be valid to differ."""
    request = given if isinstance(given, Mapping) else {}
    try:
        name, target = (fields.text(request.get(name), name) for name in ("type", "target"))
        same = request_sha256(name, target, fields.draft(request.get("draft"))) == original.proposal.request_sha256
    except Refusal:
        same = False
    if not same:
        message = "This key was used for a proposal with another type, target or draft. Use a new key for a new action."
        raise Refusal("idempotency-key-reused", message, path="Idempotency-Key")
