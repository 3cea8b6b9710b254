"""Loading proposals for a page."""

from collections.abc import Sequence
from uuid import UUID

from approvals.actors import Actor
from approvals.lifecycle import access, store, upkeep
from approvals.lifecycle.case import Case


def cases(ids: Sequence[UUID], actor: Actor) -> list[Case]:
    """Those that this person may see, in order, as the clock has left them. Looking saves nothing."""
    loaded = store.load(ids, people=[actor.user_id])
    seen = [loaded[each] for each in dict.fromkeys(ids) if each in loaded and access.may_see(loaded[each], actor)]
    for each in seen:
        upkeep.catch_up(each)
    return seen


def case(proposal_id: UUID, actor: Actor) -> Case:
    found = access.get(proposal_id, actor)
    upkeep.catch_up(found)
    return found
