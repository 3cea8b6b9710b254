"""Writing events. Each carries a MAC and names the hash of the one before it for the same subject."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction

from adapters import jsontext
from approvals import clock, keys, sql
from approvals.actors import Actor
from approvals.audit.verifier.history import SCHEME, text_sha256
from approvals.models import AuditEvent

__all__ = ["append", "build", "text_sha256"]


def build(
    *, subject: str, position: int, previous: str, name: str, at: int, actor: Actor, data: Mapping[str, Any], note: str
) -> AuditEvent:
    record = {
        "scheme": SCHEME,
        "subject": subject,
        "position": position,
        "previous": previous,
        "name": name,
        "at": at,
        "actor": actor.label,
        "data": data,
        "note_sha256": text_sha256(note),
    }
    body = jsontext.dumps(record, sort_keys=True)
    mac = keys.mac("event", body)
    return sql.new(AuditEvent, subject=subject, position=position, name=name, at=at, body=body, mac=mac, note=note)


def append(subject: str, name: str, *, actor: Actor, **data: Any) -> None:
    """Record a change to something other than a proposal, such as `type:email.send`, in the caller's transaction."""
    with transaction.atomic():
        sql.lock_name(subject)
        last = AuditEvent.objects.filter(subject=subject).order_by("position").last()
        build(
            subject=subject,
            position=last.position + 1 if last else 1,
            previous=keys.sha256(last.body) if last else "",
            name=name,
            at=clock.now(),
            actor=actor,
            data=data,
            note="",
        ).save()
