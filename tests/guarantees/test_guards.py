"""Guards that stand behind other guards, each in the one situation in which it alone prevents harm."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import Group

from approvals import registry
from approvals.actors import OPERATOR
from approvals.audit.roles import AUDITOR
from approvals.lifecycle import advance, cancel, execute, govern, people, resolve, revise
from approvals.lifecycle.desk import Desk
from approvals.models import Approval, Proposal, Status
from exactsend.actions import Absent, ActionDenied, Direct, Transactional, Verdict
from tests.cast import MINUTE, SECOND, refused, tampering
from tests.guarantees.provider import ABANDONED, TIMEOUT, Freeze, Mortal, Provider, lose, not_sent, work_on

DAY = timedelta(days=1)


def redefine(gate, **options):
    """As a deploy does."""
    del registry.definitions["hook"]
    return gate.define(**options).adapter


def in_doubt(gate, provider, *, landed=False):
    (provider.after if landed else provider.before).append(lose)
    case = gate.approved()
    gate.work()
    return case


class Stalling(Desk):
    """The clock moves on after each database step."""

    def __init__(self, clock, span):
        self.clock, self.span = clock, span

    def submit(self, step, item):
        result = super().submit(step, item)
        self.clock.advance(self.span)
        return result


class TestRepeats:
    @pytest.mark.parametrize(("wait", "sends"), [(5 * MINUTE - TIMEOUT, 1), (5 * MINUTE - TIMEOUT + 1, 0)])
    def test_a_whole_attempt_must_fit_in_the_providers_memory(self, gate, provide, wait, sends):
        provider = provide(dedupes_for=timedelta(minutes=5))
        case = in_doubt(gate, provider)
        gate.work(after=wait)
        assert (len(provider.requests), gate.reload(case).execution.attempt_count) == (sends, 1 + sends)

    def test_none_follows_once_it_has_landed(self, gate, provide):
        provider, case = provide(verifies=True), gate.approved()
        work_on(case, Mortal(3))  # It is left due, for its verification.
        assert execute.attempt(gate.reload(case)).refusal.code == "already-consumed"
        assert provider.requests == [case.key]

    @pytest.mark.parametrize(("then", "now"), [(DAY, timedelta(minutes=2)), (timedelta(minutes=2), DAY)])
    def test_the_shorter_memory_counts_when_the_definition_changes(self, gate, provide, then, now):
        in_doubt(gate, provide(dedupes_for=then))
        provider = redefine(gate, adapter=Provider(dedupes_for=now))
        gate.work(after=3 * MINUTE)
        assert provider.requests == []

    def test_one_that_stalls_past_the_providers_memory_is_not_sent(self, gate, provide):
        provider = provide(dedupes_for=timedelta(minutes=5))
        case = in_doubt(gate, provider)
        gate.clock.advance(5 * MINUTE - TIMEOUT)
        work_on(case, Stalling(gate.clock, 1))
        assert (gate.reload(case).execution.attempt_count, provider.requests) == (2, [])

    def test_none_starts_before_its_back_off_is_over(self, gate, provide):
        provider = provide(dedupes_for=DAY)
        case = in_doubt(gate, provider)
        assert execute.attempt(gate.reload(case)).refusal.code == "already-consumed"
        assert provider.requests == []

    def test_a_worker_that_missed_an_attempt_makes_none_on_its_old_look(self, gate, provide):
        provider = provide(dedupes_for=DAY)
        case = in_doubt(gate, provider)
        gate.clock.advance(SECOND)
        stale = gate.reload(case)
        provider.before.append(lose)
        gate.work()
        gate.clock.advance(MINUTE)
        assert execute.attempt(stale).refusal.code == "already-consumed"
        assert provider.requests == []

    def test_none_starts_while_another_is_open(self, gate, provide):
        provider, case, freeze = provide(dedupes_for=DAY), gate.approved(), Freeze(lose)
        provider.before.append(freeze)
        with freeze.holding(work_on, case):
            gate.work(after=ABANDONED)
            gate.clock.advance(SECOND)
            work_on(case, Mortal(1))
        gate.clock.advance(10 * SECOND)  # The late result has made it due again.
        work_on(case)
        assert (gate.reload(case).execution.attempt_count, provider.requests) == (2, [])

    def test_a_late_result_is_not_taken_for_that_of_the_open_repeat(self, gate, provide):
        provider, case, freeze = provide(dedupes_for=DAY), gate.approved(), Freeze(not_sent)
        provider.before.append(freeze)
        with freeze.holding(work_on, case):
            gate.work(after=ABANDONED)
            gate.clock.advance(SECOND)
            work_on(case, Mortal(2))
            with refused("already-consumed"):
                cancel.cancel(case.id, actor=gate.agent())
        assert (gate.status(case), provider.effects) == ("dispatching", [case.key])
        gate.work(after=ABANDONED)
        assert gate.status(case) == "outcome_unknown"

    def test_a_denial_caused_by_the_attempt_in_doubt_does_not_fail_it(self, gate, provide):
        def validate(action):
            if provider.effects:
                raise ActionDenied("It is already refunded.")

        provider = provide(dedupes_for=DAY, validate=validate)
        case = in_doubt(gate, provider, landed=True)
        gate.work(after=SECOND)
        assert (gate.status(case), provider.requests) == ("outcome_unknown", [case.key])


class TestAnOpenAttempt:
    def test_is_not_failed_by_another_workers_denial(self, gate, provide):
        def validate(action):
            if provider.effects:
                raise ActionDenied("It is already refunded.")

        provider = provide(validate=validate)
        case = gate.approved()
        stale = gate.reload(case)
        work_on(case, Mortal(2))
        assert execute.attempt(stale).refusal.code == "already-consumed"
        assert gate.status(case) == "dispatching"

    def test_is_settled_neither_by_absence_nor_by_a_person(self, gate, provide):
        provider = provide(dedupes_for=DAY, recovers=True, absent_after=timedelta(seconds=5))
        case = in_doubt(gate, provider)
        gate.clock.advance(SECOND)
        work_on(case, Mortal(3))
        gate.clock.advance(10 * SECOND)
        assert advance.reconcile_now(case.id, actor=gate.agent()).status == "outcome_unknown"
        with refused("not-resolvable"):
            resolve.resolve(case.id, Status.FAILED, actor=gate.actor(), reason="It is not there.")


class TestLooks:
    def test_cannot_tell_is_never_taken_for_absence(self, gate, provide):
        case = in_doubt(gate, provide(recover=lambda send: None, absent_after=timedelta(seconds=5)))
        gate.work(after=MINUTE)
        assert gate.status(case) == "outcome_unknown"

    def test_a_slow_absence_does_not_overrule_a_later_one(self, gate, provide):
        freeze = Freeze(lambda send: None)
        looks = [freeze, lambda send: Absent()]
        case = in_doubt(gate, provide(recover=lambda send: looks.pop(0)(send)))
        gate.clock.advance(SECOND)
        with freeze.holding(work_on, case):
            gate.clock.advance(1)
            advance.reconcile_now(case.id, actor=gate.agent())
        assert gate.history(case)[-1] == "execution.absent"

    def test_a_slow_yes_does_not_overrule_a_later_no(self, gate, provide):
        freeze = Freeze(lambda send: Verdict(True))
        looks = [freeze, lambda send: Verdict(False, "It bounced.")]
        provide(verify=lambda send, replayed: looks.pop(0)(send))
        with freeze.holding(work_on, case := gate.approved()):
            gate.clock.advance(1)
            advance.reconcile_now(case.id, actor=gate.agent())
        assert gate.status(case) == "verification_failed"

    def test_no_person_turns_the_providers_no_into_success(self, gate, provide):
        provide(verify=lambda send, replayed: Verdict(False, "It bounced."))
        work_on(case := gate.approved())
        with refused("not-resolvable"):
            resolve.resolve(case.id, Status.EXECUTED, actor=gate.actor(), reason="It is fine.")
        assert resolve.resolve(case.id, Status.FAILED, actor=gate.actor(), reason="It bounced.").status == "failed"

    def test_none_is_made_at_another_provider(self, gate, provide):
        case = in_doubt(gate, provide(recovers=True), landed=True)
        provider = redefine(gate, adapter=Provider(recovers=True, absent_after=timedelta(seconds=5)))
        provider.points_at = lambda action, envelope: False
        gate.work(after=MINUTE)
        assert gate.status(case) == "outcome_unknown"

    def test_none_is_made_for_changed_bytes(self, gate, provide):
        case = in_doubt(gate, provide(verifies=True, recovers=True), landed=True)
        with tampering():
            case.proposal.revisions.update(payload=b"{}")
        gate.work(after=MINUTE)
        assert gate.status(case) == "outcome_unknown"


class TestVotesStopCounting:
    def assert_held(self, gate, case, code="approver-revoked"):
        with refused(code):
            advance.execute_now(case.id, actor=gate.agent())
        assert (gate.status(case), case.defined.adapter.requests) == ("pending", [])

    def test_when_their_life_was_stretched_with_sql(self, gate, provide):
        provide()
        case = gate.approved()
        with tampering():
            Approval.objects.update(decided_at=case.now + 60 * MINUTE, expires_at=case.now + 70 * MINUTE)
        gate.clock.advance(11 * MINUTE)
        self.assert_held(gate, case, "not-approved")

    def test_when_the_voter_has_another_role_than_the_one_voted_in(self, gate, provide):
        provide()
        case = gate.approved()
        people.set_access(gate.person(), roles=["director"], admin=False, actor=OPERATOR)
        self.assert_held(gate, case)

    def test_when_the_voter_becomes_an_auditor(self, gate, provide):
        provide()
        case = gate.approved()
        people.set_access(gate.person(), roles=["finance", "auditor"], admin=False, actor=OPERATOR)
        self.assert_held(gate, case)

    def test_when_the_type_comes_to_need_a_passkey(self, gate, provide):
        provider, case = provide(), gate.approved()
        redefine(gate, adapter=provider, require_passkey=True)
        self.assert_held(gate, case)

    def test_when_editors_may_no_longer_approve(self, gate):
        provider, case = gate.define(adapter=Provider(), editor_may_approve=True).adapter, gate.propose()
        case = gate.vote(revise.revise(case.id, {"target": "43"}, actor=gate.actor()).case)
        redefine(gate, adapter=provider)
        self.assert_held(gate, case)

    def test_when_the_type_no_longer_runs_directly(self, gate):
        provider = gate.define(adapter=Provider(), direct=Direct(when=lambda action: True)).adapter
        case = gate.propose(window=gate.window(opens_in=MINUTE))
        redefine(gate, adapter=provider)
        gate.clock.advance(MINUTE)
        self.assert_held(gate, case)


def test_deactivating_a_person_cancels_what_they_proposed(gate, provide):
    provider, case = provide(), gate.approved(actor=gate.actor("bo"))
    people.set_active(gate.person("bo"), active=False, actor=OPERATOR)
    gate.work()
    assert (gate.status(case), provider.requests) == ("canceled", [])


def _save(user, **flags):
    vars(user).update(flags)
    user.save()


# As a host project's own admin would take authority away, and give it back.
LOSSES = {
    "deactivated": (lambda user, _: _save(user, is_active=False), lambda user, _: _save(user, is_active=True)),
    "no longer staff": (lambda user, _: _save(user, is_staff=False), lambda user, _: _save(user, is_staff=True)),
    "role taken": (lambda user, role: user.groups.clear(), lambda user, role: user.groups.set([role])),
    "left the group": (lambda user, role: role.user_set.clear(), lambda user, role: role.user_set.add(user)),
    "made an auditor": (
        lambda user, _: user.groups.add(Group.objects.get_or_create(name=AUDITOR)[0]),
        lambda user, _: Group.objects.get(name=AUDITOR).user_set.clear(),
    ),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_vote_stays_lost_though_authority_returns_before_any_sweep(gate, provide, loss):
    provider, case = provide(), gate.approved()
    for change in LOSSES[loss]:
        change(gate.person(), Group.objects.get(name="finance"))
    gate.work()
    assert (gate.status(case), provider.requests) == ("pending", [])


def test_a_proposal_stays_canceled_though_its_proposer_returns_before_any_sweep(gate, provide):
    provider, case = provide(), gate.approved(actor=gate.actor("bo"))
    for active in (False, True):
        people.set_active(gate.person("bo"), active=active, actor=OPERATOR)
    gate.work()
    assert (gate.status(case), provider.requests) == ("canceled", [])


def test_a_role_that_is_back_before_the_commit_was_never_lost(gate, provide):
    provider, case, user = provide(), gate.approved(), gate.person()
    user.groups.set(list(user.groups.all()), clear=True)
    gate.work()
    assert provider.requests == [case.key]


def test_a_database_action_may_take_its_own_approvers_role(gate):
    gate.define(adapter=Transactional(lambda action: gate.person().groups.clear(), event="access.withdrawn"))
    case = gate.approved()
    gate.work()
    assert gate.status(case) == "executed"


def test_swapping_one_other_role_for_another_costs_no_vote(gate, provide):
    provider, case = provide(), gate.approved()
    for roles in (["finance", "director"], ["finance", "support"]):
        people.set_access(gate.person(), roles=roles, admin=False, actor=OPERATOR)
    gate.work()
    assert provider.requests == [case.key]


def test_a_row_changed_with_sql_is_not_sealed_anew_by_the_next_save(gate, provide):
    provider = provide(dedupes_for=DAY)
    case = in_doubt(gate, provider)
    govern.pause("hook", paused=True, actor=OPERATOR)
    Proposal.objects.update(target="43")
    gate.work(after=SECOND)
    govern.pause("hook", paused=False, actor=OPERATOR)
    gate.work(after=MINUTE)
    assert (gate.reload(case).intact, provider.requests) == (False, [])
