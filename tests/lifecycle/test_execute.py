import threading
from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import connection

from approvals import registry
from approvals.actors import OPERATOR
from approvals.errors import Refusal
from approvals.lifecycle import advance, cancel, execute, revise, services, sweep
from approvals.models import Approval, AuditEvent, Execution, Proposal, Revision
from exactsend.actions import ActionDenied, Webhook
from tests.cast import HOUR, MINUTE, START, race, refused, tampering

TTL = 10 * MINUTE


def execute_now(gate, case):
    return advance.execute_now(case.id, actor=gate.agent())


def assert_nothing_spent(gate):
    assert gate.endpoint.requests == []
    assert not Execution.objects.exists()
    assert not Approval.objects.exclude(consumed_at=None, execution_key=None).exists()


@pytest.mark.parametrize("swept", [False, True], ids=["unswept", "swept"])
@pytest.mark.parametrize(
    ("closes_in", "at", "code", "status"),
    [
        (HOUR, MINUTE - 1, "outside-window", "approved"),
        (HOUR, MINUTE, None, "executed"),
        (HOUR, MINUTE + 1, None, "executed"),
        (HOUR, TTL - 1, None, "executed"),
        (HOUR, TTL, None, "executed"),
        (HOUR, TTL + 1, "approval-expired", "pending"),
        (2 * MINUTE, 2 * MINUTE - 1, None, "executed"),
        (2 * MINUTE, 2 * MINUTE, None, "executed"),
        (2 * MINUTE, 2 * MINUTE + 1, "outside-window", "expired"),
        (2 * MINUTE, TTL + 1, "approval-expired", "expired"),
    ],
)
def test_each_bound_to_the_millisecond(gate, closes_in, at, code, status, swept):
    gate.define()
    case = gate.approved(window=gate.window(MINUTE, closes_in))
    gate.clock.advance(at)
    if swept:
        sweep.sweep()

    if code:
        with refused(code):
            execute_now(gate, case)
        assert_nothing_spent(gate)
    else:
        [vote] = execute_now(gate, case).votes
        assert (vote.consumed_at, vote.execution_key) == (START + at, gate.endpoint.requests[0].key)
    assert gate.status(case) == status


def test_wiring_faults_and_missing_votes_have_their_own_codes(gate):
    gate.define()
    with refused("unknown-proposal"):
        advance.execute_now(uuid4(), actor=gate.agent())
    case = gate.propose()
    with refused("not-approved"):
        execute_now(gate, case)
    execute_now(gate, gate.vote(case))
    gate.clock.advance(2 * HOUR)
    with refused("already-consumed"):
        execute_now(gate, case)


def test_the_sweep_sends_what_comes_due(gate):
    gate.define()
    case = gate.approved(window=gate.window(opens_in=MINUTE))
    gate.work(after=MINUTE - 1)
    assert_nothing_spent(gate)
    gate.work(after=1)
    assert gate.status(case) == "executed"


def test_the_intent_is_committed_before_the_send_and_no_transaction_is_open(gate):
    seen = []

    class Watching(Webhook):
        def send(self, send):
            seen.append((connection.in_atomic_block, *race(lambda: Proposal.objects.get().status)))
            return super().send(send)

    gate.define(adapter=Watching(gate.endpoint.url))
    execute_now(gate, gate.approved())
    assert seen == [(False, "dispatching")]


@pytest.mark.parametrize("stall", ["in validate", "after the intent"])
def test_a_bound_that_closes_on_the_way_stops_the_send(gate, stall):
    class Slow(Webhook):
        def validate(self, action):
            if stall == "in validate" and Proposal.objects.filter(status="approved").exists():
                gate.clock.advance(2)

        def send(self, send):
            gate.clock.advance(2)
            return super().send(send)

    gate.define(adapter=Slow(gate.endpoint.url))
    case = gate.approved(window=gate.window(closes_in=1))
    gate.work()
    gate.work(after=MINUTE)
    assert (gate.status(case), gate.endpoint.requests) == ("expired" if stall == "in validate" else "failed", [])


def test_many_workers_with_the_same_work_send_once(gate):
    gate.define()
    case = gate.approved()
    race(*[lambda: [advance.as_far_as_due(gate.reload(case)) for _ in range(5)]] * 4, lambda: execute_now(gate, case))
    assert (gate.status(case), len(gate.endpoint.requests)) == ("executed", 1)


def test_two_sweeps_at_once_expire_each_proposal_once(gate):
    gate.define()
    cases = [gate.propose() for _ in range(5)]
    gate.clock.advance(HOUR + 1)
    race(sweep.sweep, sweep.sweep)
    assert [gate.history(case) for case in cases] == [["approval.requested", "approval.expired"]] * 5


@pytest.mark.parametrize("trial", range(4))
def test_cancel_races_the_send_and_is_told_which_won(gate, trial):
    gate.define()
    case = gate.approved()
    canceled, sent = race(lambda: cancel.cancel(case.id, actor=gate.agent()), lambda: execute_now(gate, case))
    if isinstance(canceled, Refusal):
        assert (canceled.code, sent.status, len(gate.endpoint.requests)) == ("already-consumed", "executed", 1)
    else:
        assert (canceled.status, sent.code, gate.endpoint.requests) == ("canceled", "not-approved", [])


def test_a_worker_stalled_on_an_old_revision_never_sends_it(gate):
    stalled, resume = threading.Event(), threading.Event()

    def validate(action):
        if action.draft["amount"] == 4000 and Proposal.objects.filter(status="approved").exists():
            stalled.set()
            resume.wait(60)

    def meanwhile():
        stalled.wait(60)
        gate.vote(revise.revise(case.id, {"draft": {"amount": 1}}, actor=gate.agent()).case)
        resume.set()

    gate.define(adapter=gate.webhook(validate=validate, timeout=timedelta(seconds=60)))
    case = gate.approved()
    assert race(lambda: execute_now(gate, case), meanwhile)[0].code == "stale-digest"
    gate.work(after=5000)
    assert [request.json() for request in gate.endpoint.requests] == [{"amount": 1}]


def test_a_duplicate_task_that_hears_a_denial_leaves_it_executed(gate):
    def validate(action):
        if gate.endpoint.effects:
            raise ActionDenied("Already refunded.")

    gate.define(adapter=gate.webhook(validate=validate))
    stale = gate.reload(gate.approved())
    gate.work()
    assert execute.attempt(stale).refusal.code == "already-consumed"
    assert gate.status(stale) == "executed"


class TestBeforeTheSend:
    @pytest.fixture
    def trouble(self, gate):
        errors = []

        def validate(action):
            if errors:
                raise errors[0]

        gate.define(adapter=gate.webhook(validate=validate, secret_headers={"Authorization": "Bearer s3cr3t-value"}))
        return errors

    def test_a_denial_fails_it(self, gate, trouble):
        case = gate.approved()
        trouble.append(ActionDenied("The order is closed."))
        gate.work()
        with refused("action-denied"):
            execute_now(gate, case)
        assert gate.status(case) == "failed"
        assert_nothing_spent(gate)

    def test_anything_else_backs_off_from_a_second_to_a_minute(self, gate, trouble):
        case, waits = gate.approved(), [0]
        trouble.append(RuntimeError("cannot reach it with s3cr3t-value"))
        for _ in range(8):
            gate.work(after=waits[-1])
            waits.append(gate.reload(case).proposal.due_at - gate.clock.now())

        assert waits[1:] == [1000, 2000, 4000, 8000, 16_000, 32_000, 60_000, 60_000]
        row = gate.reload(case).proposal
        assert (row.blocked, row.attention) == ("check-unavailable", "blocked")
        assert row.detail.endswith("RuntimeError: cannot reach it with [secret]")
        assert gate.history(case).count("execution.blocked") == 1
        assert_nothing_spent(gate)

        trouble.clear()
        assert execute_now(gate, case).proposal.attention == ""

    def test_a_hook_that_hangs_is_left_behind(self, gate):
        release, hanging = threading.Event(), []
        adapter = gate.webhook(secret_headers=lambda: hanging and release.wait(60), timeout=timedelta(milliseconds=50))
        gate.define(adapter=adapter)
        case = gate.approved()
        hanging.append(True)
        with refused("check-unavailable"):
            execute_now(gate, case)
        release.set()
        assert_nothing_spent(gate)

    def test_an_adapter_that_points_elsewhere_sends_nothing(self, gate):
        definition = gate.define()
        case = gate.approved()
        registry.definitions["hook"] = replace(definition, adapter=Webhook(gate.endpoint.url + "/other/{target}"))
        with refused("destination-changed"):
            execute_now(gate, case)
        assert_nothing_spent(gate)


class TestAuthority:
    @pytest.mark.parametrize("loss", ["account", "role"])
    def test_a_voter_who_lost_it_no_longer_counts_even_if_it_returns(self, gate, loss):
        gate.define()
        case, ada = gate.approved(window=gate.window(opens_in=MINUTE)), gate.person()
        roles, ada.is_active = list(ada.groups.all()), loss != "account"
        ada.save()
        ada.groups.set([] if loss == "role" else roles)
        gate.work(after=MINUTE)
        ada.is_active = True
        ada.save()
        ada.groups.set(roles)

        with refused("approver-revoked"):
            execute_now(gate, case)
        assert gate.status(case) == "pending"
        assert AuditEvent.objects.get(name="approval.lapsed").content["data"]["code"] == "approver-revoked"
        assert_nothing_spent(gate)

    def test_a_revoked_token_cancels_what_it_proposed(self, gate):
        gate.define()
        case = gate.approved(window=gate.window(opens_in=MINUTE))
        services.revoke_token(gate.agent().token, actor=OPERATOR)
        gate.work()
        assert AuditEvent.objects.get(name="approval.canceled").content["data"]["code"] == "proposer-revoked"
        gate.work(after=MINUTE)
        assert gate.status(case) == "canceled"
        assert_nothing_spent(gate)


class TestTampering:
    @pytest.mark.parametrize(
        ("column", "old", "new"),
        [
            ("payload", b"4000", b"4001"),
            ("draft", b"4000", b"4001"),
            ("manifest", b'"not_after":18', b'"not_after":19'),
            ("manifest", b'"not_before":18', b'"not_before":19'),
            ("manifest", b"/42", b"/43"),
            ("manifest", b"{", b"\xff"),
        ],
    )
    def test_a_changed_revision_is_not_sent(self, gate, column, old, new):
        gate.define()
        case = gate.approved()
        with tampering():
            Revision.objects.update(**{column: getattr(case.revision, column).replace(old, new)})
        gate.work()

        with refused("integrity-failed"):
            execute_now(gate, case)
        assert gate.status(case) == "failed"
        assert_nothing_spent(gate)

    def test_a_vote_inserted_with_sql_does_not_count(self, gate):
        gate.define(quorum=2)
        case = gate.vote(gate.propose(), "ada")
        forged = Approval.objects.get()
        forged.id, forged.user, forged.approver = uuid4(), gate.person("bo"), "bo"
        forged.save(force_insert=True)

        with refused("not-approved"):
            execute_now(gate, case)
        assert gate.vote(case, "bo").status == "approved"

    def test_a_canceled_proposal_set_back_with_sql_is_not_sent(self, gate):
        gate.define()
        cancel.cancel((case := gate.approved()).id, actor=gate.agent())
        Proposal.objects.update(status="approved", due_at=0)
        gate.work()
        assert gate.reload(case).proposal.code == "integrity-failed"
        assert_nothing_spent(gate)

    def test_a_whole_row_put_back_is_not_sent_and_holds_up_no_other(self, gate):
        gate.define()
        case = gate.approved()
        before = Proposal.objects.get()
        cancel.cancel(case.id, actor=gate.agent())
        before.save()
        other = gate.approved(target="other")
        gate.work()
        waiting = gate.propose()
        gate.work(after=2 * HOUR)

        assert [request.path for request in gate.endpoint.requests] == ["/other"]
        assert (gate.status(other), gate.status(waiting)) == ("executed", "expired")

    def test_doubt_erased_with_sql_leads_to_no_second_send(self, gate):
        gate.define()
        gate.endpoint.script("reset")
        gate.approved()
        gate.work()
        Execution.objects.update(doubts=0)
        Proposal.objects.update(status="dispatching", due_at=0)
        gate.work(after=MINUTE)
        assert len(gate.endpoint.requests) == 1

    def test_a_host_with_other_keys_changes_nothing(self, gate, settings, tmp_path):
        gate.define()
        case, home = gate.approved(), settings.EXACTSEND_HOME
        settings.EXACTSEND_HOME = tmp_path
        gate.work()
        settings.EXACTSEND_HOME = home
        assert_nothing_spent(gate)
        gate.work(after=5000)
        assert gate.status(case) == "executed"
