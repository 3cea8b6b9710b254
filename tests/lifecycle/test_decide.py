from datetime import timedelta

import pytest
from django.db import transaction

from approvals.actors import OPERATOR
from approvals.errors import Refusal
from approvals.lifecycle import advance, cancel, govern, revise
from approvals.lifecycle.decide import Ballot, decide, decide_many
from approvals.models import Approval, Decision
from exactsend.actions import ActionDenied, Direct
from tests.cast import HOUR, MINUTE, START, race, refused


class TestWhoMayApprove:
    def test_a_superuser_has_no_bypass(self, gate):
        gate.define()
        gate.person("root", roles=[], is_superuser=True)
        with refused("role-not-allowed"):
            gate.vote(gate.propose(), "root")

    def test_a_deactivated_person_cannot(self, gate):
        gate.define()
        gate.person("gone", is_active=False)
        with refused("role-not-allowed"):
            gate.vote(gate.propose(), "gone")

    def test_a_service_cannot(self, gate):
        gate.define()
        case = gate.propose()
        with refused("role-not-allowed"):
            decide(Ballot(case.id, case.revision.digest), Decision.APPROVE, actor=gate.agent())

    def test_the_proposer_cannot_even_where_editors_may(self, gate):
        gate.define(editor_may_approve=True)
        with refused("self-approval"):
            gate.vote(gate.propose(actor=gate.actor("ada")), "ada")

    @pytest.mark.parametrize("named", ["Émile", " ÉMILE ", "émile", "E\u0301mile", "EMILE@Example.Test"])
    def test_the_requester_cannot_however_they_were_named(self, gate, named):
        gate.define()
        user = gate.person("Émile")
        user.email = "emile@example.test"
        user.save()
        with refused("self-approval"):
            gate.vote(gate.propose(requested_by=named), "Émile")

    def test_a_requester_whose_account_came_later_cannot(self, gate):
        gate.define()
        with refused("self-approval"):
            gate.vote(gate.propose(requested_by="ADA@example.test"), "ada")

    def test_whoever_wrote_any_revision_cannot(self, gate):
        gate.define()
        case = gate.propose()
        revise.revise(case.id, {"target": "43"}, actor=gate.actor("ada"))
        with refused("self-approval"):
            gate.vote(revise.revise(case.id, {"target": "44"}, actor=gate.agent()).case, "ada")

    def test_an_editor_can_where_the_type_allows(self, gate):
        gate.define(editor_may_approve=True)
        revised = revise.revise(gate.propose().id, {"target": "43"}, actor=gate.actor("ada")).case
        assert gate.vote(revised, "ada").status == "approved"


class TestQuorum:
    def test_one_person_counts_once(self, gate):
        gate.define(quorum=2)
        case = gate.propose()
        assert [gate.vote(case, name).status for name in ("ada", "ada", "bo")] == ["pending", "pending", "approved"]
        assert Approval.objects.count() == 2

    @pytest.mark.parametrize(
        ("people", "status"),
        [
            ([["finance"], ["finance"]], "pending"),
            ([["finance", "director"]], "pending"),
            ([["finance"], ["director"]], "approved"),
            ([["finance", "director"], ["director"]], "approved"),
            ([["finance", "director"], ["finance"]], "approved"),
        ],
    )
    def test_one_person_fills_one_seat(self, gate, people, status):
        gate.define(quorum={"finance": 1, "director": 1})
        case = gate.propose()
        for number, roles in enumerate(people):
            gate.vote(case, gate.person(f"p{number}", roles).username)
        assert gate.status(case) == status

    def test_only_fresh_votes_count_and_the_same_people_may_vote_anew(self, gate):
        gate.define(quorum=2)
        case = gate.vote(gate.propose(), "ada")
        gate.clock.advance(10 * MINUTE + 1)
        assert gate.vote(case, "bo").status == "pending"
        assert gate.vote(case, "ada").status == "approved"
        gate.work()
        assert [vote.consumed_at is not None for vote in gate.reload(case).votes] == [False, True, True]

    def test_parallel_clicks_make_one_vote_and_one_send(self, gate):
        gate.define()
        case, _ = gate.propose(), gate.person()
        race(*[lambda: gate.vote(case)] * 8)
        gate.work()
        assert gate.vote(case).status == "executed"
        assert (Approval.objects.count(), len(gate.endpoint.requests)) == (1, 1)

    def test_validate_runs_at_the_deciding_vote_only(self, gate):
        closed = []

        def validate(action):
            if closed:
                raise ActionDenied("The order is closed.")

        gate.define(quorum=2, adapter=gate.webhook(validate=validate))
        case, _, _ = gate.propose(), gate.person("ada"), gate.person("bo")
        closed.append(True)

        results = race(lambda: gate.vote(case, "ada"), lambda: gate.vote(case, "bo"))

        assert [result.code for result in results if isinstance(result, Refusal)] == ["action-denied"]
        assert (gate.status(case), Approval.objects.count()) == ("pending", 1)


def test_an_approval_must_last_until_the_window_opens(gate):
    gate.define()
    case = gate.propose(window=gate.window(opens_in=10 * MINUTE + 1))
    with refused("approval-would-expire") as raised:
        gate.vote(case)
    assert raised.value.data["approvable_from"] == START + 1
    gate.clock.advance(1)
    assert gate.vote(case).status == "approved"


def test_a_rolled_back_approval_sends_nothing(gate):
    gate.define()
    case, _ = gate.propose(), gate.person()
    with transaction.atomic():
        gate.vote(case)
        transaction.set_rollback(True)
    gate.work(after=MINUTE)
    assert (gate.status(case), gate.endpoint.requests) == ("pending", [])


def test_one_rejection_ends_an_approved_proposal(gate):
    gate.define()
    case = gate.vote(gate.approved(), "bo", "reject")
    gate.work()
    assert (gate.status(case), gate.endpoint.requests) == ("rejected", [])
    with refused("proposal-closed"):
        gate.vote(case, "cy")
    with refused("proposal-closed"):
        revise.revise(case.id, {"target": "43"}, actor=gate.agent())


def test_asking_for_changes_hands_it_back_until_a_revision(gate):
    gate.define()
    case = gate.approved()
    with refused("invalid-field", "comment"):
        gate.vote(case, "bo", "request_changes")
    assert gate.vote(case, "bo", "request_changes", "Too much.").status == "changes_requested"
    with refused("changes-requested"):
        gate.vote(case, "cy")
    with refused("not-approved"):
        advance.execute_now(case.id, actor=gate.agent())
    assert revise.revise(case.id, {"draft": {"amount": 1}}, actor=gate.agent()).case.status == "pending"


class TestBatch:
    def ballots(self, cases):
        return [Ballot(case.id, case.revision.digest) for case in cases]

    def test_a_stale_item_is_left_out(self, gate):
        gate.define(max_batch=3)
        cases = [gate.propose() for _ in range(3)]
        revise.revise(cases[1].id, {"draft": {"amount": 40_000}}, actor=gate.agent())

        results = decide_many(self.ballots(cases), Decision.APPROVE, actor=gate.actor())

        assert results[1].code == "stale-digest"
        assert [gate.status(case) for case in cases] == ["approved", "pending", "approved"]

    def test_the_override_limits_one_click(self, gate):
        gate.define(max_batch=3)
        govern.override("hook", {"max_batch": 2}, actor=OPERATOR)
        with refused("batch-too-large"):
            decide_many(self.ballots([gate.propose() for _ in range(3)]), Decision.APPROVE, actor=gate.actor())
        assert not Approval.objects.exists()


class TestRevisions:
    @pytest.mark.parametrize(
        "change",
        [{"draft": {"amount": 40_000}}, {"target": "43"}, {"window": {"not_before": START, "not_after": START + 9}}],
    )
    def test_no_vote_follows_a_revision(self, gate, change):
        gate.define()
        first = gate.approved()
        second = revise.revise(first.id, change, actor=gate.agent()).case
        gate.work()

        assert (second.revision.number, gate.status(first), gate.endpoint.requests) == (2, "pending", [])
        with refused("stale-digest"):
            gate.vote(first, "bo")

    def test_going_back_to_the_first_draft_does_not_bring_its_votes_back(self, gate):
        gate.define()
        case = gate.approved()
        for amount in (1, 4000):
            revise.revise(case.id, {"draft": {"amount": amount}}, actor=gate.agent())
        with refused("not-approved"):
            advance.execute_now(case.id, actor=gate.agent())

    def test_what_changes_nothing_keeps_the_votes(self, gate):
        gate.define()
        revised = revise.revise(gate.approved().id, {"target": " 42", "draft": {"amount": 4000}}, actor=gate.agent())
        assert (revised.changed, revised.case.status) == (False, "approved")

    def test_a_later_revision_is_never_direct(self, gate):
        gate.define(direct=Direct(when=lambda action: action.draft["amount"] < 10))
        revise.revise((case := gate.propose()).id, {"draft": {"amount": 1}}, actor=gate.agent())
        gate.work()
        assert gate.status(case) == "pending"

    def test_nothing_is_appended_once_the_send_has_begun(self, gate):
        gate.define()
        gate.endpoint.script(429)
        case = gate.approved()
        gate.work()
        with refused("already-consumed"):
            revise.revise(case.id, {"target": "43"}, actor=gate.agent())

    def test_parallel_revisions_are_numbered_in_turn_up_to_the_limit(self, gate, monkeypatch):
        monkeypatch.setattr(revise, "MAX_REVISIONS", 6)
        gate.define()
        case = gate.propose()
        results = race(*[lambda n=n: revise.revise(case.id, {"target": f"t{n}"}, actor=gate.agent()) for n in range(6)])

        told = [result.code if isinstance(result, Refusal) else str(result.case.revision.number) for result in results]
        assert sorted(told) == ["2", "3", "4", "5", "6", "too-many-revisions"]

    def test_an_editor_is_told_when_the_proposal_has_moved_on(self, gate):
        gate.define()
        case = gate.propose()
        revise.revise(case.id, {"target": "43"}, actor=gate.agent())
        with refused("stale-digest"):
            revise.revise(case.id, {"target": "44"}, actor=gate.actor(), seen_digest=case.revision.digest)

    @pytest.mark.parametrize("call", [cancel.cancel, advance.execute_now, advance.reconcile_now])
    def test_another_services_proposal_does_not_exist(self, gate, call):
        gate.define()
        with refused("unknown-proposal"):
            call(gate.approved().id, actor=gate.agent(service="other"))


class TestExpiry:
    def test_an_undecided_request_expires_just_after_its_time(self, gate):
        gate.define(expire_after=timedelta(minutes=5))
        case = gate.propose()
        gate.clock.advance(MINUTE)
        revise.revise(case.id, {"target": "43"}, actor=gate.agent())
        gate.work(after=4 * MINUTE)
        assert gate.status(case) == "pending"
        gate.work(after=1)
        assert gate.status(case) == "expired"

    def test_it_does_not_apply_while_a_fresh_quorum_stands(self, gate):
        gate.define(expire_after=timedelta(minutes=5))
        case = gate.approved(window=gate.window(opens_in=8 * MINUTE))
        gate.work(after=7 * MINUTE)
        gate.work(after=MINUTE)
        assert gate.status(case) == "executed"

    def test_it_cannot_be_revived_even_before_the_sweep_has_seen_it(self, gate):
        gate.define()
        case = gate.propose()
        gate.clock.advance(HOUR + 1)
        with refused("proposal-closed"):
            revise.revise(case.id, {"window": gate.window()}, actor=gate.agent())
        with refused("proposal-closed"):
            gate.vote(case)
