"""Services and their tokens."""

import secrets
from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from approvals import clock, keys, registry, sql
from approvals.actors import Actor
from approvals.audit import events
from approvals.errors import Refusal
from approvals.lifecycle import fields, names, store
from approvals.models import ActionType, Proposal, Service, Token
from approvals.sql import Among, Columns, Prepared

_PREFIX = "xst_"
_HINT_LENGTH = len(_PREFIX) + 6


def named(name: str, *, actor: Actor) -> Service:
    """The service of this name in any letter case, made on first use."""
    name = fields.text(name, "service", required=True)
    same_name = Service.objects.filter(name__iexact=name)
    if service := same_name.first():
        return service
    with transaction.atomic():
        sql.lock_name(f"service {name.casefold()}")
        if (service := same_name.first()) is None:
            service = Service.objects.create(name=name, created_at=clock.now())
            events.append(f"service:{service.pk}", "service.created", actor=actor, service=name)
    return service


def issue_token(name: str, types: Collection[str], *, actor: Actor) -> str:
    """Give a service one more token, and return it. Only its hash is kept."""
    allowed = _type_names(types)
    if not allowed:
        raise Refusal("invalid-field", "A token needs at least one action type.", path="types")
    secret = _PREFIX + secrets.token_hex(24)
    with transaction.atomic():
        service = named(name, actor=actor)
        token = service.tokens.create(
            sha256=keys.sha256(secret.encode()), hint=secret[:_HINT_LENGTH], types=allowed, created_at=clock.now()
        )
        events.append(f"service:{service.pk}", "token.issued", actor=actor, token=token.pk, types=allowed)
    return secret


def _type_names(typed: Collection[str]) -> list[str]:
    # The rows count too, since a shell may lack the EXACTSEND_ACTIONS that the server runs with.
    known = {each.name for each in registry.definitions.values()} | {*ActionType.objects.values_list("name", flat=True)}
    found = names.resolve(typed, known, path="types")
    if unknown := next((name for name in found if name not in known), None):
        hint = f"Those defined are: {', '.join(sorted(known))}." if known else "Is EXACTSEND_ACTIONS set?"
        message = f"There is no action type {fields.printable(unknown)!r}. {hint}"
        raise Refusal("unknown-action-type", message, path="types")
    return found


def revoke_token(token: Token, *, actor: Actor) -> None:
    with transaction.atomic():
        if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=clock.now()):
            events.append(f"service:{token.service_id}", "token.revoked", actor=actor, token=token.pk)
            store.recheck(Proposal.objects.filter(token=token))


_token, _service = Columns(Token), Columns(Service, through="service")


@Prepared
def _live_tokens() -> QuerySet[Any, Any]:
    return Token.objects.filter(Among("sha256", "hashes"), revoked_at=None).values_list(*_token.paths, *_service.paths)


def authenticate(secret: str) -> Actor | None:
    for row in _live_tokens(hashes=[keys.sha256(secret.encode(errors="replace"))]):
        token, service = _token.take(row), _service.take(row)
        if token and service:
            token.service = service
            return Actor.of_token(token)
    return None
