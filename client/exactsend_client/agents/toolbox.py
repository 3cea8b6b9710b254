"""Carrying out a model's tool calls, so that a repeated call never makes a second action.

A call's id is no use as the idempotency key: MCP has none that outlives a process, and a model that is asked again
gives the same call a new one. So the key is a hash of the action, plus a count of the times it was wanted on purpose.
The count goes up only when the model names the latest such proposal in `repeat_of`, which it must have read about.
"""

import hashlib
import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, TypeVar
from uuid import UUID, uuid4

import msgspec

from exactsend_client import errors, wire
from exactsend_client.agents import replies, schemas
from exactsend_client.agents.replies import Reply
from exactsend_client.clients import Client
from exactsend_client.models import ActionType, Proposal

T = TypeVar("T")

# The lookbehind keeps a long target with no address from taking quadratic time.
_ADDRESS = re.compile(r'(?<![^\s<>,;"])[^\s<>,;"@]+@[^\s<>,;"]+')


class Toolbox:
    """`within` narrows the window of a call that gives none, which is otherwise the widest that its type allows.

    `requested_by` is the person whom the agent works for, and who therefore cannot approve. A model cannot change it.
    """

    def __init__(self, client: Client, *, within: timedelta | None = None, requested_by: str | None = None) -> None:
        self._client, self._within, self._requested_by = client, within, requested_by

    def tools(self) -> list[schemas.Tool]:
        return schemas.tools_for(self._client.action_types(), ask_requester=not self._requested_by)

    def call(self, tool: schemas.Tool, arguments: Mapping[str, Any], *, scope: str = "", call_id: str = "") -> Reply:
        """Identical calls in one `scope` are one action. `call_id` tells a call that runs again from a second call.

        It is stored as the proposal's context. What the model can mend comes back as a reply; an outage or a bad
        token is raised.
        """
        try:
            if tool.action_type:
                call_id = call_id or f"An agent's tool call {uuid4().hex[:12]}"
                return self._propose(tool.action_type, _parse(arguments, schemas.Propose), scope, call_id)
            reply = self._follow_up(tool, arguments)
            if reply.proposal and (successor := self._successor(reply.proposal)) is not reply.proposal:
                return Reply(successor, f"{reply.note} {replies.STARTED_AGAIN}".lstrip())
            return reply
        except errors.Unauthorized:
            raise
        except (errors.Refused, ValueError) as error:
            return Reply(note=replies.REFUSED.format(why=error))

    def look(self, proposal_id: str | UUID, seconds: float) -> Proposal:
        try:
            return self._client.wait(proposal_id, seconds) if seconds > 0 else self._client.get(proposal_id)
        except errors.WaitTimeout as timeout:
            if timeout.__cause__:  # The server went away, so the last look may be out of date.
                raise timeout.__cause__ from None
            return timeout.proposal

    def _follow_up(self, tool: schemas.Tool, arguments: Mapping[str, Any]) -> Reply:
        if tool == schemas.REVISE:
            return self._revise(_parse(arguments, schemas.Revise))
        if tool == schemas.CANCEL:
            return self._cancel(_parse(arguments, schemas.Cancel))
        status = _parse(arguments, schemas.Status)
        return Reply(self.look(status.proposal_id, min(status.wait_seconds or 0, schemas.LONGEST_WAIT)))

    def _successor(self, proposal: Proposal) -> Proposal:
        """What now stands for it. A model that was told only of the failure would ask for the action once more."""
        while proposal.started_again_as and proposal.attention != "contradicted":
            proposal = self._client.get(proposal.started_again_as)
        return proposal

    def _propose(self, action_type: ActionType, call: schemas.Propose, scope: str, call_id: str) -> Reply:
        target = _ADDRESS.sub(lambda address: address[0].casefold(), call.target)
        action = [scope, action_type.name, target, call.draft]
        stem = f"agent-{hashlib.sha256(wire.dumps(action, sort_keys=True)).hexdigest()}"
        count, latest = self._latest(stem)
        latest = latest and self._successor(latest)
        if latest and (latest.id != str(call.repeat_of) or replies.is_in_doubt(latest)):
            return _found(self._client.get(latest.id), call_id)
        if doubtful := self._in_doubt(action_type, call.target):
            return Reply(doubtful, replies.BEHIND_DOUBT)
        proposal = self._client.propose(
            action_type.name,
            call.target,
            call.draft,
            key=f"{stem}-{count + 1}",
            reason=call.reason,
            context=call_id,
            requested_by=self._requested_by or call.requested_by,
            **self._window(action_type, call.not_before, call.not_after),
        )
        # A parallel call may have got there first.
        return _found(proposal, call_id)

    def _latest(self, stem: str) -> tuple[int, Proposal | None]:
        """The highest count in use. Strides double, so that an action repeated daily for years is found quickly."""
        count, latest, stride = 0, None, 1
        while (found := self._client.find(f"{stem}-{count + stride}")) or stride > 1:
            count, latest, stride = (count + stride, found, stride * 2) if found else (count, latest, 1)
        return count, latest

    def _in_doubt(self, action_type: ActionType, target: str) -> Proposal | None:
        """A model that tries again after an unknown outcome may use other words, but it aims at the same place."""
        doubtful = self._client.proposals(type=action_type.name, status=replies.IN_DOUBT)
        return next((each for each in doubtful if _places(each.target) & _places(target)), None)

    def _revise(self, call: schemas.Revise) -> Reply:
        before = self._client.get(call.proposal_id)
        if call.revision > before.revision.number:
            raise ValueError(f"revision is the one that you replace, which is {before.revision.number}.")
        if call.revision < before.revision.number:
            # Either this call is running again, or it would overwrite an edit that the model has not seen.
            return Reply(
                before, "" if _has_landed(call, before) else replies.MOVED_ON.format(number=before.revision.number)
            )
        window: dict[str, Any] = {"not_before": call.not_before, "not_after": call.not_after}
        try:
            after = self._client.revise(
                before.id, target=call.target, draft=call.draft, digest=before.revision.digest, **window
            )
        except errors.StaleDigest:
            return self._revise(call)
        except (errors.AlreadyConsumed, errors.ProposalClosed):
            return Reply(self._client.get(before.id), replies.TOO_LATE)
        return Reply(after, replies.UNCHANGED if after.revision.number == call.revision else "")

    def _cancel(self, call: schemas.Cancel) -> Reply:
        proposal = self._successor(self._client.get(call.proposal_id))
        try:
            return Reply(self._client.cancel(proposal.id, comment=call.comment))
        except (errors.AlreadyConsumed, errors.ProposalClosed):
            return Reply(self._client.get(proposal.id), replies.TOO_LATE)
        except errors.DatabaseRestored:
            return Reply(self._client.get(proposal.id))

    def _window(self, kind: ActionType, not_before: datetime | None, not_after: datetime | None) -> dict[str, Any]:
        within = None if not_after else min(self._within or kind.max_window, kind.max_window)
        return {"not_before": not_before, "not_after": not_after, "within": within}


def _parse(arguments: Mapping[str, Any], shape: type[T]) -> T:
    """Models often fill an optional field with an empty string, or put a number in quotes."""
    given = {name: value.strip() if isinstance(value, str) else value for name, value in arguments.items()}
    return msgspec.convert({name: value for name, value in given.items() if value != ""}, shape, strict=False)


def _has_landed(call: schemas.Revise, proposal: Proposal) -> bool:
    window = (proposal.revision.manifest or {}).get("window", {})
    bounds = {"not_before": call.not_before, "not_after": call.not_after}
    return (
        _same(call.draft or proposal.revision.draft, proposal.revision.draft)
        and (call.target or proposal.target) == proposal.target
        and all(wire.epoch_ms(moment, name) == window.get(name) for name, moment in bounds.items() if moment)
    )


def _same(one: object, other: object) -> bool:
    return wire.dumps(one, sort_keys=True) == wire.dumps(other, sort_keys=True)


def _found(proposal: Proposal, call_id: str) -> Reply:
    if proposal.context and proposal.context.text == call_id:
        return Reply(proposal, replies.STARTED_AGAIN if proposal.follows else "")
    words = replies.REPEATED_BY_HAND if proposal.follows else replies.REPEATED
    note = words.format(when=proposal.created_at.isoformat(timespec="seconds"))
    return Reply(proposal, note if replies.is_in_doubt(proposal) else f"{note} {replies.HOW_TO_REPEAT}")


def _places(target: str) -> set[str]:
    """The addresses in a target, so that `Kim <KIM@x.test>` and `kim@x.test` meet. Any other target is one place."""
    return set(_ADDRESS.findall(target.casefold())) or {target.strip().casefold()}
