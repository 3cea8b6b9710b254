"""Each point at which a crash can leave a row. Nothing resumes it but the sweep and the workers that it wakes."""

import select
from datetime import timedelta

import pytest
from django.db import OperationalError, connection, transaction

from approvals.lifecycle import execute, propose, store
from approvals.lifecycle.desk import Desk
from approvals.lifecycle.dispatch import dispatcher
from approvals.models import Attempt, Proposal
from approvals.signals import changed
from exactsend.actions import Absent, Accepted, Direct
from tests.cast import MINUTE, SECOND
from tests.guarantees.provider import ABANDONED, Killed, Mortal, Provider, die, lose, not_sent, work_on
from tests.servers import PATIENCE_SECONDS

DAY = timedelta(days=1)
PROVIDERS = {
    "plain": {},
    "recovers": {"recovers": True},
    "dedupes": {"dedupes_for": DAY},
    "all": {"dedupes_for": DAY, "recovers": True, "verifies": True},
}


def resume(gate):
    for span in (ABANDONED, MINUTE, MINUTE):
        gate.work(after=span)


def assert_at_rest(gate, case, status):
    case = gate.reload(case)
    assert case.status == status
    assert case.proposal.check_at is None
    assert not Attempt.objects.filter(finished_at=None).exists()
    assert gate.history(case).count("approval.executed") == (status == "executed")


@pytest.mark.parametrize("kind", PROVIDERS)
@pytest.mark.parametrize(
    ("point", "effects_by_then", "statuses"),
    [
        # The end at each provider, in the order above.
        pytest.param(0, 0, "executed executed executed executed", id="before the intent"),
        pytest.param(1, 0, "outcome_unknown outcome_unknown executed executed", id="after the intent"),
        pytest.param(2, 1, "outcome_unknown executed executed executed", id="after the effect"),
        pytest.param(3, 1, "executed executed executed executed", id="after the outcome"),
    ],
)
def test_a_first_attempt_dies(gate, provide, kind, point, effects_by_then, statuses):
    provider, case = provide(**PROVIDERS[kind]), gate.approved()
    assert not work_on(case, Mortal(point))
    assert len(provider.effects) == effects_by_then
    resume(gate)
    status = dict(zip(PROVIDERS, statuses.split(), strict=True))[kind]
    assert_at_rest(gate, case, status)
    assert len(provider.effects) == (1 if status == "executed" else effects_by_then)
    if kind != "dedupes":
        assert provider.requests == provider.effects


@pytest.mark.parametrize("point", range(8))
def test_reconciling_dies_at_each_step_of_look_repeat_and_verify(gate, provide, point):
    provider, case = provide(**PROVIDERS["all"]), gate.approved()
    provider.before.append(lose)
    gate.work()
    gate.clock.advance(SECOND)
    assert not work_on(case, Mortal(point))
    resume(gate)
    assert_at_rest(gate, case, "executed")
    assert gate.reload(case).execution.verified
    assert provider.requests == [case.key]


@pytest.mark.parametrize(("point", "status", "sends"), [(0, "executed", 1), (1, "outcome_unknown", 0)])
def test_a_retry_of_what_was_not_sent_dies(gate, provide, point, status, sends):
    provider, case = provide(), gate.approved()
    provider.before.append(not_sent)
    gate.work()
    gate.clock.advance(SECOND)
    assert not work_on(case, Mortal(point))
    resume(gate)
    assert_at_rest(gate, case, status)
    assert len(provider.requests) == sends


@pytest.mark.parametrize(
    ("event", "status"), [("execution.started", "executed"), ("execution.accepted", "outcome_unknown")]
)
def test_a_worker_dies_with_its_rows_written_but_not_committed(gate, provide, event, status):
    def die_on_event(cases, **_):
        if any(each.name == event for each in cases[0].events):
            die()

    provider, case = provide(), gate.approved()
    changed.connect(die_on_event)
    assert not work_on(case)
    changed.disconnect(die_on_event)
    assert event not in gate.history(case)
    resume(gate)
    assert_at_rest(gate, case, status)
    assert provider.requests == [case.key]


def test_work_that_a_dead_worker_had_taken_is_in_no_doubt(gate, provide, monkeypatch):
    provider, cases = provide(), [gate.approved() for _ in range(3)]
    with monkeypatch.context() as patch:
        patch.setattr(store, "fetch_votes", die)
        with pytest.raises(Killed):
            dispatcher.run_until_idle()
    gate.work(after=store.LEASE)
    assert [gate.status(case) for case in cases] == ["executed"] * 3
    assert sorted(provider.requests) == [case.key for case in cases]


def test_the_web_process_dies_between_storing_a_direct_run_and_starting_it(gate):
    provider = gate.define(adapter=Provider(), direct=Direct(when=lambda action: True)).adapter
    [proposed] = propose.propose_many([propose.Submission(gate.request())], actor=gate.agent(), leasing=True)
    gate.work(after=store.LEASE)
    assert_at_rest(gate, proposed.case, "executed")
    assert provider.requests == [proposed.case.key]


def test_the_approving_transaction_rolls_back(gate, provide):
    provider, case, _ = provide(), gate.propose(), gate.person()
    with transaction.atomic():
        assert gate.vote(case).status == "approved"
        transaction.set_rollback(True)
    resume(gate)
    assert (gate.status(case), provider.requests) == ("pending", [])


def test_a_crash_that_outlasts_the_approval_leads_to_no_repeat(gate, provide):
    provider, case = provide(dedupes_for=DAY), gate.approved()
    work_on(case, Mortal(1))
    gate.clock.advance(10 * MINUTE)
    resume(gate)
    assert_at_rest(gate, case, "outcome_unknown")
    assert provider.requests == []


def test_an_attempt_is_abandoned_only_once_its_time_and_grace_are_over(gate, provide):
    provide()
    work_on(case := gate.approved(), Mortal(1))
    gate.work(after=ABANDONED - 1)
    assert gate.status(case) == "dispatching"
    gate.work(after=1)
    assert gate.reload(case).proposal.attention == "outcome_unknown"


def test_the_journal_outlives_the_worker(gate, provide):
    def note_the_job(send):
        send.journal["job"] = "job-7"
        die()

    provider = provide(recover=lambda send: Accepted(send.journal["job"]) if send.journal else Absent())
    provider.after.append(note_the_job)
    case = gate.approved()
    assert not work_on(case)
    resume(gate)
    assert_at_rest(gate, case, "executed")
    assert (gate.reload(case).execution.provider_ref, provider.requests) == ("job-7", [case.key])


class Unanswered(Desk):
    """Its nth step commits, and the answer is lost on the way back."""

    def __init__(self, nth):
        self.left = nth

    def submit(self, step, item):
        result = super().submit(step, item)
        self.left -= 1
        if self.left == 0:
            raise OperationalError("server closed the connection unexpectedly")
        return result


@pytest.mark.parametrize(("ending", "event", "doubts"), [(None, "accepted", 0), (lose, "unknown", 1)])
def test_an_outcome_whose_commit_was_not_answered_counts_once(gate, provide, ending, event, doubts):
    provider, case = provide(), gate.approved()
    provider.after.append(ending)
    work_on(case, Unanswered(2))
    assert [name for name in gate.history(case) if name.startswith("execution.")][1:] == [f"execution.{event}"]
    assert (gate.reload(case).execution.doubts, provider.requests) == (doubts, [case.key])


def test_a_result_that_the_database_stays_away_too_long_for_ends_in_doubt(gate, provide, monkeypatch):
    def unreachable(items):
        raise OperationalError("connection refused")

    provider, case = provide(), gate.approved()
    monkeypatch.setattr(execute, "_record", unreachable)
    monkeypatch.setattr(execute, "_PATIENCE_SECONDS", 0)
    with pytest.raises(OperationalError):
        work_on(case)
    resume(gate)
    assert (gate.status(case), provider.requests) == ("outcome_unknown", [case.key])


def test_an_intent_whose_commit_was_not_answered_is_not_acted_on(gate, provide):
    provider, case = provide(dedupes_for=DAY), gate.approved()
    with pytest.raises(OperationalError):
        work_on(case, Unanswered(1))
    assert provider.requests == []
    resume(gate)
    assert_at_rest(gate, case, "executed")
    assert provider.requests == [case.key]


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has no sessions.")
def test_a_result_outlives_a_session_that_the_database_ended(gate, provide, monkeypatch):
    finish = execute.outcomes.finish

    def freeze_under_the_lock(*args):
        monkeypatch.undo()
        connection.cursor().execute("SET LOCAL idle_in_transaction_session_timeout = 1")
        select.select([connection.connection.fileno()], [], [], PATIENCE_SECONDS)
        finish(*args)

    provider, case = provide(), gate.approved()
    monkeypatch.setattr(execute.outcomes, "finish", freeze_under_the_lock)
    gate.work()
    assert (Proposal.objects.get().status, provider.requests) == ("executed", [case.key])
