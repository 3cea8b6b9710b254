"""The person at the console, worked out once for each request."""

from dataclasses import dataclass

from django.http import HttpRequest

from approvals import clock
from approvals.actors import Actor
from approvals.audit.roles import AUDITOR
from approvals.console import frame
from approvals.lifecycle import policy, store
from approvals.models import ActionType


@dataclass(frozen=True)
class Viewer:
    actor: Actor
    now: int
    roles: frozenset[str]
    audits: bool
    decides: list[ActionType]
    reads: list[ActionType]
    reads_all: bool


def of(request: HttpRequest) -> Viewer:
    if (viewer := vars(request).get("console_viewer")) is None:
        actor, types = frame.actor(request), list(ActionType.objects.all())
        roles = store.roles_of([actor.user_id]).get(actor.user_id, frozenset())
        covered = [row for row in types if policy.in_force(row).approver_roles & roles]
        audits = AUDITOR in roles
        decides, reads = ([], types) if audits else (covered, covered)
        viewer = Viewer(actor, clock.now(), roles, audits, decides, reads, reads_all=len(reads) == len(types))
        vars(request)["console_viewer"] = viewer
    return viewer
