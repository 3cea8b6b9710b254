"""Calling an adapter's reading hooks: within its timeout, and with no secret left in what they say."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from typing import TypeVar

from django.db import connection, connections, transaction

from adapters.base import Action, ActionDenied, Adapter, CannotTell, InvalidDraft, NotSent, Refused
from adapters.transactional import Transactional
from adapters.wire import redact
from approvals import registry
from approvals.errors import Refusal
from approvals.lifecycle import store
from approvals.lifecycle.desk import INLINE, Desk
from approvals.models import Proposal, Status
from approvals.models.proposals import SENDING, TARGET_KEY_LENGTH

T = TypeVar("T")
R = TypeVar("R")

_LONGEST_MESSAGE = 1000
_SIDE_BY_SIDE = 8


def call(adapter: Adapter, hook: Callable[[], T]) -> T:
    """Run a hook on a thread that can be left behind, so that no deadline relies on a signal."""
    if connection.in_atomic_block:
        # It must see the caller's uncommitted rows, and its failure must not spoil the caller's transaction.
        with transaction.atomic():
            return hook()
    if isinstance(adapter, Transactional):
        return hook()
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(hook())
        except Exception as error:
            result.set_exception(error)
        finally:
            connections.close_all()

    threading.Thread(target=run, name="exactsend-hook", daemon=True).start()
    if not wait([result], adapter.timeout.total_seconds()).done:
        raise CannotTell(f"There was no answer within {adapter.timeout.total_seconds():g} s.")
    return result.result()


def each(work: Callable[[T], R], items: Sequence[T], *, slow: bool) -> list[R]:
    """Do the same for each item. Where that is `slow`, a batch does not wait for one provider call after another."""
    if not slow or len(items) < 2 or connection.in_atomic_block:
        return [work(item) for item in items]

    def alone(item: T) -> R:
        try:
            return work(item)
        finally:
            connections.close_all()

    with ThreadPoolExecutor(_SIDE_BY_SIDE) as pool:
        return list(pool.map(alone, items))


def asks_the_provider(adapter: Adapter) -> bool:
    return adapter.has("validate") and not isinstance(adapter, Transactional)


def validate(adapter: Adapter, action: Action, *, sending: bool = False, desk: Desk = INLINE) -> None:
    """Raise `action-denied`, or `check-unavailable` if the adapter could not decide."""
    if not adapter.has("validate"):
        return
    # At the send, two approved actions would each count the other, and neither would go.
    ahead = (*SENDING, Status.VERIFYING, *(() if sending else (Status.APPROVED,)))
    action = replace(action, unfinished=lambda targets: desk.call(partial(_others, adapter, action, ahead, targets)))
    try:
        call(adapter, partial(adapter.validate, action))
    except Exception as error:
        raise refusal_for(error, adapter) from None


def credentials(adapter: Adapter) -> Mapping[str, str]:
    try:
        return call(adapter, adapter.credentials) if adapter.fetches_credentials else adapter.credentials()
    except Exception as error:
        raise Refusal(
            "check-unavailable", f"The credentials could not be fetched. {describe(error, adapter)}"
        ) from None


def refusal_for(error: Exception, adapter: Adapter) -> Refusal:
    message = describe(error, adapter)
    if isinstance(error, InvalidDraft):
        return Refusal("invalid-draft", message, path=scrub(error.path, adapter))
    if isinstance(error, ActionDenied):
        return Refusal("action-denied", message)
    return Refusal("check-unavailable", f"The check before the action could not be made. {message}")


def _others(adapter: Adapter, action: Action, statuses: Sequence[str], targets: Sequence[str]) -> list[Action]:
    kin = [other.name for other in registry.definitions.values() if isinstance(other.adapter, type(adapter))]
    found = Proposal.objects.filter(target_key__in=map(target_key, targets), type__in=kin, status__in=statuses)
    cases = [case for case in store.load(found.values_list("id", flat=True)).values() if case.key != action.key]
    store.fetch_content(cases, payload=False)
    return [case.action() for case in cases]


def target_key(target: str) -> str:
    return target.casefold()[:TARGET_KEY_LENGTH]


def describe(error: BaseException, adapter: Adapter, secrets: Iterable[str] = ()) -> str:
    expected = isinstance(error, ActionDenied | CannotTell | InvalidDraft | NotSent | Refused)
    message = str(error) if expected else f"{type(error).__name__}: {error}".removesuffix(": ")
    return scrub(message or type(error).__name__, adapter, secrets)


def scrub(text: object, adapter: Adapter, secrets: Iterable[str] = ()) -> str:
    """Text from a provider or a hook, made fit to store and show."""
    clean = redact(str(text), [*adapter.secrets(), *secrets])
    return clean[:_LONGEST_MESSAGE].encode(errors="backslashreplace").decode().replace("\0", "\\x00")
