"""The one executor: check, commit the intent, send the stored bytes, record what that proved."""

import logging
import threading
import time
from collections.abc import Sequence
from datetime import timedelta

from django.db import connection, transaction

from adapters import jsontext
from adapters.base import Accepted, ActionDenied, Adapter, Deadline, NotSent, Refused, Send
from adapters.transactional import Transactional
from approvals import clock, sql
from approvals.actors import SYSTEM, Actor
from approvals.audit import restore
from approvals.errors import Refusal
from approvals.lifecycle import drafting, guards, hooks, intent, outcomes, store, tally
from approvals.lifecycle.case import Case
from approvals.lifecycle.desk import INLINE, Desk
from approvals.lifecycle.intent import Begun, Held, Readied
from approvals.lifecycle.journal import Journal
from approvals.lifecycle.outcomes import Result
from approvals.lifecycle.throttle import Throttle
from approvals.models import Attempt, Outcome

logger = logging.getLogger(__name__)

_LONGEST_RETRY_AFTER = timedelta(days=1)
# Only this process knows how the attempt ended, so it outwaits a restart of the database to write that down.
_PATIENCE_SECONDS = 120


def attempt(case: Case, *, actor: Actor = SYSTEM, desk: Desk = INLINE) -> Case | Held:
    """Make one attempt, the first or a repeat, if every guard allows it."""
    readied = _ready(case, actor, desk)
    if not readied.refusal and isinstance(case.defined.adapter, Transactional):
        return _apply_in_database(readied)
    begun = desk.submit(intent.begin, readied)
    if isinstance(begun, Held):
        return begun
    adapter = case.defined.adapter
    send = _send_for(readied, begun.last_moment, begun.deadline, Journal(outcomes.spent(begun.case), desk))
    try:
        result = _accepted(begun.attempt, _transmit(adapter, send), adapter)
    except Exception as error:
        result = _thrown(begun.attempt, error, adapter, send)
    logger.info("Attempt %d ended: %s", result.attempt, result.outcome, extra={"proposal": case.id})
    return _record_patiently(begun, result, desk)


def calls_out_first(case: Case) -> bool:
    """Whether anybody is asked anything before the lock. If not, the guards can wait until it is held."""
    adapter = case.definition and case.definition.adapter
    return bool(adapter and (hooks.asks_the_provider(adapter) or adapter.fetches_credentials))


def _ready(case: Case, actor: Actor, desk: Desk) -> Readied:
    """All that can be checked and fetched without the lock."""
    readied = Readied(case, actor)
    try:
        adapter = case.defined.adapter
        if calls_out_first(case) and (refusal := guards.against_attempting(case)):
            raise refusal
        store.fetch_content([case])
        if not case.content_intact:
            raise guards.tampered()
        readied.action = case.action()
        if refusal := drafting.against_the_definition(case, readied.action):
            raise refusal
        if not isinstance(adapter, Transactional):
            readied.credentials = hooks.credentials(adapter)
            hooks.validate(adapter, readied.action, sending=True, desk=desk)
    except Refusal as refusal:
        readied.refusal = refusal
    return readied


def _send_for(readied: Readied, last_moment: int, deadline: Deadline, journal: Journal | None = None) -> Send:
    case = readied.case
    assert readied.action is not None
    return Send(
        action=readied.action,
        payload=case.revision.payload,  # The very bytes that were hashed above.
        envelope=case.envelope,
        key=case.key,
        deadline=deadline,
        journal={} if journal is None else journal,
        credentials=readied.credentials,
        bounds_open=lambda: clock.estimate() <= last_moment,
    )


def _transmit(adapter: Adapter, send: Send) -> Accepted:
    """The only call to `adapter.send`."""
    send.last_check()  # Also for adapters that never make it themselves.
    accepted = adapter.send(send)
    if not isinstance(accepted, Accepted):
        raise TypeError(f"send() must return Accepted, not {type(accepted).__name__}")
    return accepted


def _accepted(number: int, accepted: Accepted, adapter: Adapter) -> Result:
    result = "" if accepted.result is None else jsontext.dumps(accepted.result).decode()
    return Result(
        number, Outcome.ACCEPTED, provider_ref=hooks.scrub(accepted.provider_ref or "", adapter), result=result
    )


def _thrown(number: int, error: Exception, adapter: Adapter, send: Send) -> Result:
    proved = Outcome.NOT_SENT if isinstance(error, NotSent) else Outcome.REFUSED if isinstance(error, Refused) else None
    wait = getattr(error, "retry_after", None)
    return Result(
        number,
        proved or Outcome.UNKNOWN,
        hooks.describe(error, adapter, send.credentials.values()),
        retry_after=clock.ms(min(wait, _LONGEST_RETRY_AFTER)) if isinstance(wait, timedelta) else 0,
    )


def _record_patiently(begun: Begun, result: Result, desk: Desk) -> Case:
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return desk.submit(_record, (begun, result))
        except sql.DISCONNECTS:
            if time.monotonic() > give_up_at:
                raise
            connection.close()
            time.sleep(0.5)


def _record(items: Sequence[tuple[Begun, Result]]) -> list[Case]:
    known = [begun.case for begun, _ in items]
    with store.locked([case.id for case in known], leasing=True, known=known) as cases:
        for begun, result in items:
            case = cases[begun.case.id]
            # A commit whose answer was lost is tried again, and must not count twice.
            if not outcomes.is_late(case, result) or _awaits_result(case, result):
                outcomes.finish(case, result)
    return [cases[begun.case.id] for begun, _ in items]


def _awaits_result(case: Case, result: Result) -> bool:
    return Attempt.objects.filter(proposal=case.id, number=result.attempt, outcome__in=["", Outcome.ABANDONED]).exists()


def _apply_in_database(readied: Readied) -> Case | Held:
    """The effect, its event, the spent votes and the outcome commit together, or not at all."""
    seen = readied.case
    adapter, committed = seen.defined.adapter, threading.Event()
    try:
        with transaction.atomic(durable=True):
            transaction.on_commit(committed.set)  # Before any that `apply` adds.
            sql.lock_name(f"target {seen.proposal.target_key}")
            throttle, halt = Throttle([seen.definition]), restore.detect()
            with store.locked([seen.id], leasing=True) as cases:
                case = cases[seen.id]
                if refusal := intent.against(readied, case, halt) or throttle.admit(case):
                    return Held(case, intent.refuse(case, refusal))
                send = _send_for(readied, tally.closes_at(case) or 0, Deadline.after(adapter.timeout))
                result = _accepted(1, _transmit(adapter, send), adapter)
                intent.spend(case, readied.actor)
                outcomes.finish(case, result)
            throttle.save()
    except Exception as error:
        if committed.is_set():
            logger.error("An on_commit function raised %s.", type(error).__name__, extra={"proposal": case.id})
            return case
        # All of it was rolled back, so this is a refusal like any other, and it spends nothing.
        readied.refusal = hooks.refusal_for(ActionDenied(*error.args) if isinstance(error, Refused) else error, adapter)
        [held] = intent.begin([readied])
        assert isinstance(held, Held)
        return held
    return case
