"""A worker freezes with its attempt open, and wakes up after the others have moved on."""

from datetime import timedelta

import pytest

from approvals.lifecycle import advance, cancel, resolve
from approvals.lifecycle.desk import Desk
from approvals.models import Attempt, Status
from exactsend.actions import Accepted, Verdict
from tests.cast import MINUTE, SECOND, refused
from tests.guarantees.provider import ABANDONED, Freeze, Mortal, lose, not_sent, refuse, work_on

DAY = timedelta(days=1)


def give_up_on_it(gate):
    gate.work(after=ABANDONED)
    gate.work(after=SECOND)


class FrozenAfterIntent(Desk):
    def __init__(self, freeze):
        self.freeze = freeze

    def submit(self, step, item):
        result = super().submit(step, item)
        self.freeze(None)
        return result


@pytest.mark.parametrize(("dedupes_for", "status", "sends"), [(None, "failed", 0), (DAY, "executed", 1)])
def test_a_worker_frozen_just_after_its_intent_sends_nothing_when_it_wakes(gate, provide, dedupes_for, status, sends):
    provider, case, freeze = provide(dedupes_for=dedupes_for), gate.approved(), Freeze()
    with freeze.holding(work_on, case, FrozenAfterIntent(freeze)):
        give_up_on_it(gate)
    gate.work(after=MINUTE)
    assert (gate.status(case), len(provider.requests)) == (status, sends)
    assert gate.reload(case).proposal.attention != "contradicted"
    assert "execution.late_result" in gate.history(case)


@pytest.mark.parametrize(
    ("ending", "status"), [(None, "executed"), (refuse, "failed"), (not_sent, "failed"), (lose, "outcome_unknown")]
)
def test_a_late_result_settles_what_was_still_unknown(gate, provide, ending, status):
    provider, case, freeze = provide(), gate.approved(), Freeze(ending)
    provider.before.append(freeze)
    with freeze.holding(work_on, case):
        give_up_on_it(gate)
        assert gate.status(case) == "outcome_unknown"
    gate.work(after=MINUTE)
    assert (gate.status(case), len(provider.requests)) == (status, status == "executed")
    assert gate.history(case).count("execution.late_result") == 1


@pytest.mark.parametrize(
    ("found", "ending", "attention"),
    [
        ("executed", None, ""),
        ("failed", refuse, ""),
        ("executed", lose, ""),
        ("failed", None, "contradicted"),
        ("executed", refuse, "contradicted"),
        ("executed", not_sent, "contradicted"),
    ],
)
def test_a_late_result_is_held_against_what_a_person_found(gate, provide, found, ending, attention):
    provider, case, freeze = provide(), gate.approved(), Freeze(ending)
    provider.before.append(freeze)
    with freeze.holding(work_on, case):
        give_up_on_it(gate)
        resolve.resolve(case.id, Status(found), actor=gate.actor(), reason="I looked.")
    gate.work(after=MINUTE)
    case = gate.reload(case)
    assert (case.status, case.proposal.attention) == (found, attention)
    assert gate.history(case)[-1] == "execution.late_result"
    assert len(provider.requests) == (ending is None)


def test_a_late_acceptance_contradicts_a_lasting_absence(gate, provide):
    provider, case, freeze = provide(recovers=True, absent_after=timedelta(minutes=1)), gate.approved(), Freeze()
    provider.before.append(freeze)
    with freeze.holding(work_on, case):
        give_up_on_it(gate)
        gate.work(after=MINUTE)
        assert gate.status(case) == "failed"
    assert gate.reload(case).proposal.attention == "contradicted"
    assert resolve.against_starting_again(gate.reload(case))


def test_a_late_acceptance_of_what_was_recovered_changes_nothing(gate, provide):
    provider, case, freeze = provide(recovers=True), gate.approved(), Freeze()
    provider.after.append(freeze)
    with freeze.holding(work_on, case):
        give_up_on_it(gate)
    assert gate.history(case)[-3:] == ["execution.recovered", "approval.executed", "execution.late_result"]
    assert (gate.reload(case).proposal.attention, provider.requests) == ("", [case.key])


def test_a_cancel_that_lost_to_an_open_attempt_wins_once_that_proves_unsent(gate, provide):
    provider, case, freeze = provide(dedupes_for=DAY), gate.approved(), Freeze(not_sent)
    provider.before.append(freeze)
    with freeze.holding(work_on, case), refused("already-consumed"):
        cancel.cancel(case.id, actor=gate.agent())
    gate.work(after=MINUTE)
    assert (gate.status(case), provider.requests) == ("canceled", [])


def test_a_repeat_that_dies_after_the_action_landed_is_closed(gate, provide):
    provider, case, freeze = provide(dedupes_for=DAY), gate.approved(), Freeze()
    provider.after.append(freeze)
    with freeze.holding(work_on, case):
        gate.work(after=ABANDONED)
        gate.clock.advance(SECOND)
        assert not work_on(case, Mortal(1))
    gate.work(after=ABANDONED)
    case = gate.reload(case)
    assert (case.status, case.proposal.attention, case.proposal.check_at) == ("executed", "", None)
    assert not Attempt.objects.filter(finished_at=None).exists()


def test_a_look_that_finds_it_after_a_person_said_failed_is_logged(gate, provide):
    freeze = Freeze(lambda send: Accepted("receipt-1"))
    provide(recover=freeze).after.append(lose)
    case = gate.approved()
    gate.work()
    gate.clock.advance(SECOND)
    with freeze.holding(work_on, case):
        resolve.resolve(case.id, Status.FAILED, actor=gate.actor(), reason="It is not there.")
    assert gate.reload(case).proposal.attention == "contradicted"
    assert gate.history(case)[-1] == "execution.late_result"


def test_asking_to_reconcile_again_and_again_does_not_hold_up_the_repeat(gate, provide):
    provide(dedupes_for=DAY, recovers=True).before.append(lose)
    case = gate.approved()
    gate.work()
    for _ in range(5):
        gate.clock.advance(SECOND)
        advance.reconcile_now(case.id, actor=gate.agent())
        gate.work()
    assert gate.status(case) == "executed"


def test_saying_that_it_happened_does_not_end_the_watch(gate, provide):
    verdicts = [None]
    provide(verify=lambda send, replayed: verdicts[-1], watch_for=30 * DAY)
    case = gate.approved()
    gate.work()
    gate.work(after=16 * MINUTE)
    resolve.resolve(case.id, Status.EXECUTED, actor=gate.actor(), reason="It is in the dashboard.")
    gate.work(after=MINUTE)
    assert gate.status(case) == "executed"
    verdicts.append(Verdict(False, "The bank returned it."))
    gate.work(after=60 * MINUTE)
    assert gate.status(case) == "verification_failed"
