"""Changes of policy: mirroring the definitions, tightening and pausing."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import Group
from django.db import transaction

from approvals import clock, registry, sql
from approvals.actors import SYSTEM, Actor
from approvals.audit import events
from approvals.errors import Refusal
from approvals.lifecycle import fields, policy, store
from approvals.models import ActionType, Proposal

OVERRIDES = ("ttl", "approver_roles", "max_batch")


def mirror(definitions: Iterable[registry.Definition] | None = None) -> None:
    """Bring the rows into line with the code. Overrides and the pause switch stay as they are."""
    stored = dict(ActionType.objects.values_list("name", "definition"))
    for definition in list(registry.definitions.values()) if definitions is None else definitions:
        if stored.get(definition.name) == definition.mirror:
            continue
        with transaction.atomic():
            sql.lock_name(f"type:{definition.name}")
            _, is_new = ActionType.objects.get_or_create(
                name=definition.name, defaults={"definition": definition.mirror}
            )
            with _changing(definition.name, "policy.defined", SYSTEM, always=is_new) as row:
                row.definition = definition.mirror
            Group.objects.bulk_create([Group(name=role) for role in definition.approver_roles], ignore_conflicts=True)


def override(name: str, overrides: Mapping[str, Any], *, actor: Actor) -> ActionType:
    """Replace a type's overrides; `{}` lifts them. `ttl` is a timedelta."""
    with _changing(name, "policy.overridden", actor) as row:
        row.overrides = {key: _tighter(key, value, row.definition) for key, value in overrides.items()}
    return row


def pause(name: str, *, paused: bool, actor: Actor) -> ActionType:
    with _changing(name, "policy.paused" if paused else "policy.resumed", actor) as row:
        row.paused = paused
        if not paused:
            held = Proposal.objects.filter(type=row, code="paused", due_at__isnull=False)
            free = held.select_for_update(skip_locked=True, no_key=True).values("pk")
            Proposal.objects.filter(pk__in=free).update(due_at=clock.now(), tries=0)
    return row


def _tighter(key: str, value: Any, defined: Mapping[str, Any]) -> Any:
    if key == "ttl":
        if not isinstance(value, timedelta) or not 0 < clock.ms(value) <= defined["ttl"]:
            limit = timedelta(milliseconds=defined["ttl"])
            raise Refusal("ttl-not-tightened", f"ttl must be above zero and at most {limit}.", path=key)
        return clock.ms(value)
    if key == "approver_roles":
        if not isinstance(value, list | tuple) or not value or any(role not in defined[key] for role in value):
            raise Refusal("role-not-registered", f"Choose one or more of: {', '.join(defined[key])}.", path=key)
        return sorted(set(value))
    if key == "max_batch":
        if type(value) is not int or not 0 < value <= defined[key]:
            raise Refusal("batch-not-tightened", f"max_batch must be from 1 to {defined[key]}.", path=key)
        return value
    key = fields.printable(key)
    raise Refusal("unknown-override-key", f"{key} cannot be overridden. These can: {', '.join(OVERRIDES)}.", path=key)


@contextmanager
def _changing(name: str, event: str, actor: Actor, *, always: bool = False) -> Iterator[ActionType]:
    with transaction.atomic():
        sql.lock_name(f"type:{name}")
        if (row := ActionType.objects.filter(name=name).first()) is None:
            raise Refusal("unknown-action-type", f"There is no action type {fields.printable(name)!r}.")
        before, was = policy.stored(row), (row.definition, row.overrides, row.paused)
        yield row
        if always or was != (row.definition, row.overrides, row.paused):
            if policy.stored(row) != before:
                _supersede(row, before)
            row.save(update_fields=["definition", "overrides", "paused", "version", "superseded"])
            state = {"definition": row.definition, "overrides": row.overrides, "paused": row.paused}
            events.append(f"type:{name}", event, actor=actor, version=row.version, **state)
            if was[:2] != (row.definition, row.overrides):
                store.recheck(Proposal.objects.filter(type=row))


def _supersede(row: ActionType, before: policy.Policy) -> None:
    now = clock.now()
    earlier = [*row.superseded, {"version": row.version, "until": now, **before.as_json()}]
    # A policy binds the votes given under it and before it, so it can go once all of those have run out.
    while earlier[0]["until"] + earlier[0]["ttl"] < now:
        del earlier[0]
    row.superseded, row.version = earlier, row.version + 1
