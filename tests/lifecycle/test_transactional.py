"""Held database actions. The wallet is a row of the sessions table, whose data is its balance."""

from datetime import UTC, datetime

import pytest
from django.contrib.sessions.models import Session
from django.db import transaction

from adapters.base import InvalidAdapter
from approvals.lifecycle import advance, outcomes
from approvals.models import Approval, AuditEvent, Execution
from exactsend.actions import ActionDenied, Direct, Transactional
from tests.cast import MINUTE, race, refused


def balance():
    return int(Session.objects.get(pk="wallet").session_data)


def covered(action):
    if action.draft["debit"] > balance():
        raise ActionDenied("The wallet does not cover it.")


def debit(action):
    Session.objects.update(session_data=balance() - action.draft["debit"])
    if action.draft.get("then") == "raise":
        raise RuntimeError("boom")
    return {"balance": balance()}


@pytest.fixture(autouse=True)
def _wallet(gate):
    Session.objects.create(pk="wallet", session_data="100", expire_date=datetime(2100, 1, 1, tzinfo=UTC))
    adapter = Transactional(debit, event="wallet.adjusted", validate=covered)
    gate.define(adapter=adapter, direct=Direct(when=lambda action: action.draft["debit"] < 10))


def test_it_runs_once_and_approving_again_shows_the_stored_result(gate):
    case = gate.approved(draft={"debit": 30})
    race(*[lambda: advance.execute_now(case.id, actor=gate.agent())] * 4)
    again = gate.vote(case, "bo")
    assert (balance(), again.status, again.execution.result) == (70, "executed", '{"balance":70}')


def test_direct_and_approved_runs_write_the_same_events(gate):
    direct, held = gate.propose(draft={"debit": 5}), gate.approved(draft={"debit": 50})
    gate.work()
    assert gate.history(direct) == gate.history(held)
    assert (AuditEvent.objects.filter(name="wallet.adjusted").count(), balance()) == (2, 45)


def test_of_two_debits_that_do_not_both_fit_one_is_denied(gate):
    cases = [gate.approved(draft={"debit": 80}) for _ in range(2)]
    race(*[lambda case=case: advance.execute_now(case.id, actor=gate.agent()) for case in cases])
    ends = sorted((row.status, row.code) for row in (gate.reload(case).proposal for case in cases))
    assert (ends, balance()) == ([("executed", ""), ("failed", "action-denied")], 20)


def test_an_effect_that_raises_is_rolled_back_and_spends_nothing(gate):
    case = gate.approved(draft={"debit": 30, "then": "raise"})
    with refused("check-unavailable"):
        advance.execute_now(case.id, actor=gate.agent())
    assert (balance(), gate.status(case), Execution.objects.count()) == (100, "approved", 0)
    assert Approval.objects.get().consumed_at is None


def test_a_crash_between_the_effect_and_its_record_leaves_neither(gate, monkeypatch):
    def die(*args, **kwargs):
        raise SystemExit

    case = gate.approved(draft={"debit": 30})
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(outcomes, "finish", die)
        advance.execute_now(case.id, actor=gate.agent())
    assert balance() == 100

    gate.work(after=MINUTE)
    assert (balance(), gate.history(case).count("wallet.adjusted")) == (70, 1)


def test_it_obeys_both_clocks(gate):
    case = gate.approved(draft={"debit": 30})
    gate.work(after=10 * MINUTE + 1)
    assert (balance(), gate.status(case)) == (100, "pending")


async def _never_awaited(action):
    pass


@pytest.mark.parametrize("name", ["apply", "lock", "preview", "timeot"])
def test_a_function_that_would_never_run_is_refused(name):
    with pytest.raises(InvalidAdapter, match=name):
        Transactional(**{"apply": print, "event": "wallet.adjusted", name: _never_awaited})


def test_a_fault_after_the_commit_is_logged_and_leaves_the_action_done(gate, caplog):
    gate.define("mail", adapter=Transactional(lambda action: transaction.on_commit(lambda: 1 / 0), event="mail.queued"))
    case = advance.execute_now(gate.approved("mail").id, actor=gate.agent("mail"))
    assert (case.status, "on_commit function raised ZeroDivisionError" in caplog.text) == ("executed", True)
