"""A proposal is started again only while nothing says that it happened."""

import pytest

from approvals.lifecycle import cancel, resolve
from approvals.models import Attention, Proposal, Status
from tests.cast import HOUR, MINUTE, refused
from tests.guarantees.provider import ABANDONED, Freeze, lose, not_sent, refuse, work_on


def found_failed(gate, case):
    resolve.resolve(case.id, Status.FAILED, actor=gate.actor(), reason="It is not there.")


def again(gate, case, name="ada"):
    return resolve.start_again(case.id, gate.window(), actor=gate.actor(name))


@pytest.mark.parametrize("corrected", [False, True])
def test_a_late_yes_stops_a_successor_that_is_approved_already(gate, provide, corrected):
    provider, case, freeze = provide(), gate.approved(), Freeze()
    provider.before.append(freeze)
    with freeze.holding(work_on, case):
        gate.work(after=ABANDONED)
        found_failed(gate, case)
        successor = gate.vote(again(gate, case), "bo")
    if corrected:
        resolve.resolve(case.id, Status.EXECUTED, actor=gate.actor(), reason="It did go.")
    gate.work()
    row = gate.reload(successor).proposal
    assert (row.status, row.code, provider.requests) == ("failed", "original-in-doubt", [case.key])
    with refused("original-in-doubt"):
        again(gate, successor)


def test_a_late_yes_reaches_past_a_successor_that_expired(gate, provide):
    provider, case, freeze = provide(), gate.approved(), Freeze()
    provider.before.append(freeze)
    with freeze.holding(work_on, case):
        gate.work(after=ABANDONED)
        found_failed(gate, case)
        second = again(gate, case)
        gate.work(after=HOUR + 1)
        third = again(gate, second)
    with refused("proposal-closed"):
        gate.vote(third, "bo")
    assert gate.reload(third).proposal.code == "original-in-doubt"


def test_the_provider_is_asked_once_more_about_what_was_in_doubt(gate, provide):
    provider, case = provide(recovers=True), gate.approved()
    provider.before.append(lose)
    gate.work()
    found_failed(gate, case)
    provider.effects.append(case.key)  # The request lands after all.
    with refused("not-resolvable"):
        again(gate, case)
    assert (gate.reload(case).proposal.attention, Proposal.objects.count()) == ("contradicted", 1)


def test_it_is_also_asked_when_a_person_has_overruled_a_late_yes(gate, provide):
    provider, case, freeze = provide(recovers=True), gate.approved(), Freeze()
    provider.before.append(freeze)
    with freeze.holding(work_on, case):
        gate.work(after=ABANDONED)
        found_failed(gate, case)
    found_failed(gate, case)
    with refused("not-resolvable"):
        again(gate, case)


def test_what_the_provider_still_lacks_is_started_again(gate, provide):
    provider, case = provide(recovers=True), gate.approved()
    provider.before.append(lose)
    gate.work()
    found_failed(gate, case)
    successor = gate.vote(again(gate, case), "bo")
    gate.work(after=MINUTE)
    assert provider.effects == [successor.key]


@pytest.mark.parametrize("canceled", [False, True])
def test_a_contradiction_takes_a_finding_and_cannot_be_dismissed(gate, provide, canceled):
    provider, case = provide(), gate.approved()
    provider.before.append(not_sent if canceled else refuse)
    gate.work()
    if canceled:
        cancel.cancel(case.id, actor=gate.agent())
    Proposal.objects.update(attention=Attention.CONTRADICTED)
    assert resolve.dismiss(case.id, actor=gate.actor()).proposal.attention == "contradicted"
    assert resolve.resolve(case.id, Status.EXECUTED, actor=gate.actor(), reason="It is there.").status == "executed"
