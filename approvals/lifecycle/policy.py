"""The policy in force: always the tightest of all that applies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from approvals import registry
from approvals.models import ActionType


@dataclass(frozen=True)
class Policy:
    ttl: int
    approver_roles: frozenset[str]
    max_batch: int

    def tightened(self, limits: Mapping[str, Any]) -> "Policy":
        return Policy(
            min(self.ttl, limits.get("ttl", self.ttl)),
            self.approver_roles.intersection(limits.get("approver_roles", self.approver_roles)),
            min(self.max_batch, limits.get("max_batch", self.max_batch)),
        )

    def as_json(self) -> dict[str, Any]:
        return {"ttl": self.ttl, "approver_roles": sorted(self.approver_roles), "max_batch": self.max_batch}


def stored(row: ActionType) -> Policy:
    mirror = row.definition
    return Policy(mirror["ttl"], frozenset(mirror["approver_roles"]), mirror["max_batch"]).tightened(row.overrides)


def in_force(row: ActionType) -> Policy:
    """The row can only tighten what this process's code defines."""
    definition = registry.find(row.name)
    return stored(row).tightened(definition.mirror) if definition else stored(row)


def since(row: ActionType, version: int, current: Policy) -> Policy:
    """What binds a vote given under `version`: every policy that has been in force from then on."""
    for earlier in row.superseded:
        if earlier["version"] >= version:
            current = current.tightened(earlier)
    return current
