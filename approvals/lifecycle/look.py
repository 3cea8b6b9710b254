"""Reading the provider's state, which `recover` and `verify` have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from adapters.base import Deadline, Send
from approvals.errors import Refusal
from approvals.lifecycle import guards, hooks, outcomes, store
from approvals.lifecycle.case import Case
from approvals.lifecycle.desk import Desk
from approvals.lifecycle.journal import Journal

T = TypeVar("T")


@dataclass(frozen=True)
class Look(Generic[T]):
    """`case` is as it was when the look began. Without an `answer`, `reason` says why the adapter cannot tell."""

    case: Case
    answer: T | None
    reason: str = ""
    secrets: tuple[str, ...] = ()


def take(case: Case, hook: Callable[[Send], T | None], desk: Desk) -> Look[T]:
    adapter, execution = case.defined.adapter, outcomes.spent(case)
    secrets: tuple[str, ...] = ()
    try:
        store.fetch_content([case])
        if not case.content_intact:
            raise guards.tampered()
        action = case.action()
        if not adapter.points_at(action, case.envelope):
            # Another provider's silence proves nothing, and our credentials are not for the old one.
            raise Refusal("destination-changed", "The adapter no longer points where this was sent.")
        credentials = hooks.credentials(adapter)
        secrets = tuple(credentials.values())
        send = Send(
            action=action,
            payload=case.revision.payload,
            envelope=case.envelope,
            key=case.key,
            deadline=Deadline.after(adapter.timeout),
            journal=Journal(execution, desk),
            credentials=credentials,
            provider_ref=execution.provider_ref or None,
        )
        return Look(case, hooks.call(adapter, lambda: hook(send)), secrets=secrets)
    except Refusal as refusal:
        return Look(case, None, refusal.message)
    except Exception as error:
        return Look(case, None, hooks.describe(error, adapter, secrets))


def is_newest(look: Look[T], case: Case) -> bool:
    """A slow look must not overrule one that began after it."""
    return look.case.now >= (outcomes.spent(case).looked_at or 0)
