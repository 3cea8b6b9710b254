"""Each transition checks for itself what its callers usually have checked already."""

from uuid import uuid4

import pytest

from approvals import registry
from approvals.actors import OPERATOR
from approvals.lifecycle import advance, cancel, decide, execute, govern, resolve, revise, services
from approvals.models import Approval, Decision, Proposal, Revision
from exactsend.actions import Transactional
from tests.cast import HOUR, SECOND, refused, tampering
from tests.guarantees.provider import not_sent

CHANGES = {
    "approve": lambda gate, case: gate.vote(case),
    "revise": lambda gate, case: revise.revise(case.id, {"target": "43"}, actor=gate.agent()),
    "cancel": lambda gate, case: cancel.cancel(case.id, actor=gate.agent()),
    "execute": lambda gate, case: advance.execute_now(case.id, actor=gate.agent()),
}


def change_the_draft():
    with tampering():
        Revision.objects.update(draft=b'{"amount":1}')


@pytest.mark.parametrize("change", CHANGES)
def test_a_host_with_other_keys_changes_nothing(gate, provide, change):
    provide()
    case = gate.propose()
    Proposal.objects.update(seal="0ther:keys")
    with refused("keys-differ"):
        CHANGES[change](gate, case)
    assert gate.history(case) == ["approval.requested"]


@pytest.mark.parametrize("change", ["approve", "revise"])
def test_a_changed_draft_is_neither_approved_nor_carried_into_a_revision(gate, provide, change):
    provide(validate=lambda action: None)
    case = gate.propose()
    change_the_draft()
    with refused("integrity-failed"):
        CHANGES[change](gate, case)


def test_a_changed_draft_is_not_started_again(gate, provide):
    provide()
    case = gate.propose()
    gate.work(after=HOUR + 1)
    change_the_draft()
    with refused("integrity-failed"):
        resolve.start_again(case.id, gate.window(), actor=gate.actor())


def test_what_has_ended_is_not_canceled(gate, provide):
    provide()
    case = gate.vote(gate.propose(), decision="reject")
    with refused("proposal-closed"):
        cancel.cancel(case.id, actor=gate.agent())


def test_an_auditor_cancels_nothing_even_with_an_approving_role(gate, provide):
    provide()
    with refused("role-not-allowed"):
        cancel.cancel(gate.propose().id, actor=gate.actor("aud", roles=["auditor", "finance"]))


def test_somebody_without_the_role_is_offered_no_decision_and_learns_no_result(gate, provide):
    provide()
    case, outsider = gate.approved(), gate.actor("eve", roles=[])
    assert decide.against_voting(gate.reload(case), Decision.REJECT, outsider).code == "role-not-allowed"
    gate.work()
    with refused("role-not-allowed"):
        gate.vote(case, "eve")


def test_ballots_for_nothing_or_for_too_much(gate):
    ballots = [decide.Ballot(uuid4(), "0" * 64)] * (registry.MAX_BATCH + 1)
    with refused("batch-too-large"):
        decide.decide_many(ballots, Decision.REJECT, actor=gate.actor())
    with refused("unknown-proposal"):
        decide.decide(ballots[0], Decision.APPROVE, actor=gate.actor())
    assert not Approval.objects.exists()


def test_an_unknown_type_has_no_policy_to_change(gate):
    with refused("unknown-action-type"):
        govern.pause("nothing", paused=True, actor=OPERATOR)


def test_revoking_the_proposer_ends_the_retries(gate, provide):
    provider, case = provide(), gate.approved()
    provider.before.append(not_sent)
    gate.work()
    services.revoke_token(gate.agent().token, actor=OPERATOR)
    gate.work(after=SECOND)
    assert (gate.status(case), provider.requests) == ("canceled", [])


def test_a_result_of_the_wrong_kind_is_named(gate, provide):
    provide().send = lambda send: "ok"
    case = advance.execute_now(gate.approved().id, actor=gate.agent())
    assert (case.status, case.execution.reason) == (
        "outcome_unknown",
        "TypeError: send() must return Accepted, not str",
    )


def test_a_database_action_canceled_on_its_way_to_the_lock_does_not_run(gate):
    runs = []
    gate.define(adapter=Transactional(runs.append, event="counter.raised"))
    stale = gate.reload(gate.approved())
    cancel.cancel(stale.id, actor=gate.agent())
    assert execute.attempt(stale).refusal.code == "not-approved"
    assert runs == []


def test_execute_starts_no_retry(gate, provide):
    provider, case = provide(), gate.approved()
    provider.before.append(not_sent)
    gate.work()
    gate.clock.advance(SECOND)
    with refused("already-consumed"):
        advance.execute_now(case.id, actor=gate.agent())


def test_what_the_guards_refuse_is_not_shown_to_the_provider(gate, provide):
    validated = []
    provide(validate=validated.append)
    case = gate.propose()
    with refused("not-approved"):
        advance.execute_now(case.id, actor=gate.agent())
    assert len(validated) == 1  # At the proposal.


def test_the_lapse_of_an_earlier_vote_does_not_undo_a_request_for_changes(gate, provide):
    provide()
    case = gate.vote(gate.approved(), "bo", "request_changes", "Less.")
    gate.work(after=HOUR // 2)
    assert gate.status(case) == "changes_requested"
