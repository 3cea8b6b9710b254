from datetime import timedelta

import pytest

from approvals.actors import OPERATOR
from approvals.lifecycle import advance, cancel, govern, resolve, revise
from approvals.lifecycle.propose import Submission, propose
from approvals.models import Attempt, Proposal, Status
from exactsend.actions import Absent, Accepted, Email, StripeRefund, Verdict, Webhook
from exactsend.testing.http import Answer
from exactsend.testing.smtp import FakeSmtp
from exactsend.testing.stripe import FakeStripe
from tests.cast import DAY, HOUR, MINUTE, SECOND, race, refused


def settle(gate, minutes=5):
    gate.work()
    for _ in range(minutes):
        gate.work(after=MINUTE)


@pytest.fixture
def look_up(gate):
    return lambda send: Accepted("found") if any(each.key == send.key for each in gate.endpoint.effects) else Absent()


@pytest.fixture
def deduplicating(gate):
    gate.endpoint.dedupes = True
    return gate.define(adapter=gate.webhook(dedupes_for=timedelta(hours=1)))


@pytest.mark.parametrize(
    ("fault", "status", "requests"),
    [
        (422, "failed", 1),
        (401, "executed", 2),
        (429, "executed", 2),
        *[(fault, "outcome_unknown", 1) for fault in (302, 307, 408, 500, "reset", "lose", "garbage")],
    ],
)
def test_each_attempt_is_classed_by_what_it_proved(gate, fault, status, requests):
    gate.define()
    gate.endpoint.script(fault)
    case = gate.approved()
    settle(gate)
    assert (gate.status(case), len(gate.endpoint.requests)) == (status, requests)
    assert {request.key for request in gate.endpoint.requests} == {case.key}


@pytest.mark.parametrize("ending", [RuntimeError("boom"), None])
def test_an_adapter_that_misbehaves_leaves_doubt(gate, ending):
    class Careless(Webhook):
        def send(self, send):
            super().send(send)
            if ending:
                raise ending

    gate.define(adapter=Careless(gate.endpoint.url))
    case = gate.approved()
    settle(gate)
    assert (gate.status(case), len(gate.endpoint.requests)) == ("outcome_unknown", 1)


class TestRetries:
    def test_retry_after_is_honoured(self, gate):
        gate.define()
        gate.endpoint.script(Answer(429, headers={"Retry-After": "30"}))
        case = gate.approved()
        gate.work()
        gate.work(after=30 * SECOND - 1)
        assert gate.reload(case).proposal.blocked == "not-sent"
        gate.work(after=1)
        assert gate.status(case) == "executed"

    def test_they_fail_when_a_bound_closes(self, gate):
        gate.define()
        gate.endpoint.script(429)
        case = gate.approved()
        gate.work()
        gate.work(after=10 * MINUTE + 1)
        row = gate.reload(case).proposal
        assert (row.status, row.code, len(gate.endpoint.requests)) == ("failed", "approval-expired", 1)

    @pytest.mark.parametrize("how", ["canceled", "rejected"])
    def test_cancel_and_reject_win_while_nothing_was_sent(self, gate, how):
        gate.define()
        gate.endpoint.script(429)
        case = gate.approved()
        gate.work()
        cancel.cancel(case.id, actor=gate.agent()) if how == "canceled" else gate.vote(case, "bo", "reject")
        settle(gate)
        assert (gate.status(case), gate.endpoint.effects) == (how, [])

    def test_two_workers_that_get_the_retry_send_one_email(self, gate):
        with FakeSmtp() as smtp:
            gate.define(adapter=Email(smtp.url, sender="billing@example.test"))
            smtp.script(451)
            case = gate.approved(target="kim@client.test", draft={"subject": "Hello", "body": "Hello"})
            gate.work()
            gate.clock.advance(SECOND)
            race(*[lambda seen=gate.reload(case): advance.as_far_as_due(seen) for _ in range(2)])  # noqa: B008
            assert [mail.data for mail in smtp.messages] == [case.revision.payload]


class TestDoubt:
    def test_a_look_up_settles_it(self, gate, look_up):
        gate.define(adapter=gate.webhook(recover=look_up))
        gate.endpoint.script("reset")
        case = gate.approved()
        gate.work()
        case = advance.reconcile_now(case.id, actor=gate.agent())
        assert (case.status, case.execution.provider_ref, len(gate.endpoint.requests)) == ("executed", "found", 1)

    def test_absence_alone_never_resends(self, gate, look_up):
        gate.define(adapter=gate.webhook(recover=look_up))
        gate.endpoint.script("lose")
        case = gate.approved()
        settle(gate)
        assert (gate.status(case), len(gate.endpoint.requests)) == ("outcome_unknown", 1)
        assert gate.history(case).count("execution.absent") == 1

    def test_lasting_absence_is_failure(self, gate, look_up):
        gate.define(adapter=gate.webhook(recover=look_up, absent_after=timedelta(minutes=2)))
        gate.endpoint.script("lose")
        case = gate.approved()
        settle(gate, minutes=2)
        assert gate.status(case) == "outcome_unknown"
        settle(gate, minutes=1)
        assert gate.status(case) == "failed"

    def test_a_look_up_that_raises_cannot_tell(self, gate):
        def recover(send):
            raise OSError(f"bad token {send.credentials['Authorization'].split()[1]}")

        secret = {"Authorization": "Bearer s3cr3t-value"}
        gate.define(adapter=gate.webhook(recover=recover, secret_headers=lambda: secret, absent_after=timedelta(0, 1)))
        gate.endpoint.script("lose")
        case = gate.approved()
        settle(gate)
        case = gate.reload(case)
        assert (case.status, case.execution.reason) == ("outcome_unknown", "OSError: bad token [secret]")

    @pytest.mark.parametrize("fault", ["reset", "lose", 500])
    def test_a_provider_that_deduplicates_gets_a_repeat(self, gate, deduplicating, fault):
        gate.endpoint.script(fault)
        case = gate.approved()
        settle(gate)
        assert (gate.status(case), len(gate.endpoint.requests), len(gate.endpoint.effects)) == ("executed", 2, 1)
        assert list(Attempt.objects.order_by("number").values_list("outcome", flat=True)) == ["unknown", "accepted"]

    @pytest.mark.parametrize("bar", ["window", "ttl", "keys forgotten", "cancel", "reject", "pause", "voter"])
    def test_a_repeat_is_a_send(self, gate, bar):
        looks = []
        dedupes_for = timedelta(seconds=64 if bar == "keys forgotten" else 86_400)
        gate.define(adapter=gate.webhook(dedupes_for=dedupes_for, recover=looks.append))
        gate.endpoint.script("lose")
        case = gate.approved(window=gate.window(closes_in=MINUTE - 1 if bar == "window" else HOUR))
        gate.work()
        if bar == "cancel":
            with refused("already-consumed"):
                cancel.cancel(case.id, actor=gate.agent())
        elif bar == "reject":
            gate.vote(case, "bo", "reject")
        elif bar == "pause":
            govern.pause("hook", paused=True, actor=OPERATOR)
        elif bar == "voter":
            gate.person().groups.clear()
        gate.clock.advance(10 * MINUTE + 1 if bar == "ttl" else MINUTE)
        settle(gate, minutes=2)

        assert (gate.status(case), len(gate.endpoint.requests), len(looks)) == ("outcome_unknown", 1, 3)

    def test_a_later_refusal_does_not_end_it(self, gate, deduplicating):
        gate.endpoint.script("reset")
        gate.endpoint.always = 422
        case = gate.approved()
        settle(gate, minutes=12)
        case = gate.reload(case)
        assert (case.status, case.proposal.due_at) == ("outcome_unknown", None)


class TestVerification:
    @pytest.fixture
    def answers(self, gate):
        queued = []

        def verify(send, *, replayed):
            queued.append(replayed)
            return queued[0]

        gate.define(adapter=gate.webhook(verify=verify))
        return queued

    def test_a_no_is_evidence_until_a_later_yes(self, gate, answers):
        answers.append(Verdict(False, "The amount differs."))
        case = gate.approved()
        settle(gate)
        case = gate.reload(case)
        assert (case.status, case.execution.verified) == ("verification_failed", False)
        assert (case.execution.reason, len(gate.endpoint.requests)) == ("The amount differs.", 1)
        assert "approval.executed" not in gate.history(case)
        with refused("not-resolvable"):
            resolve.resolve(case.id, Status.EXECUTED, actor=gate.actor(), reason="It looks fine.")

        answers[0] = Verdict(True)
        assert advance.reconcile_now(case.id, actor=gate.agent()).status == "executed"

    def test_a_replay_verifies_again(self, gate, answers):
        answers.append(Verdict(True))
        gate.approved(key="k")
        gate.work()
        answers[0] = Verdict(False, "It was reversed.")
        replay = propose(Submission(gate.request(), "k"), actor=gate.agent())
        assert (replay.case.status, answers[1:]) == ("verification_failed", [False, True])

    def test_cannot_tell_goes_to_a_person_after_a_quarter_of_an_hour(self, gate, answers):
        answers.append(None)
        case = gate.approved()
        settle(gate, minutes=14)
        assert gate.reload(case).proposal.attention == ""
        settle(gate, minutes=1)
        assert (gate.status(case), gate.reload(case).proposal.attention) == ("verifying", "unverified")


class TestStripe:
    @pytest.fixture
    def stripe(self, gate):
        with FakeStripe() as fake:
            gate.define(adapter=StripeRefund(fake.api_key, base_url=fake.url))
            fake.add_charge(2000, "usd", charge_id="ch_1")
            yield fake

    def refund(self, gate, amount=1250):
        return gate.approved(target="ch_1", draft={"amount": amount, "currency": "usd"})

    @pytest.mark.parametrize("forgetful", [False, True])
    def test_a_lost_reply_is_found_by_look_up(self, gate, stripe, forgetful):
        stripe.script("reset")
        case = self.refund(gate)
        gate.work()
        if forgetful:
            stripe.forget_keys()
        settle(gate, minutes=1)
        case = gate.reload(case)
        assert (case.status, case.execution.verified) == ("executed", True)
        assert [refund["id"] for refund in stripe.refunds] == [case.execution.provider_ref]

    def test_a_refund_that_appears_after_a_500(self, gate, stripe):
        stripe.script(500)
        case = self.refund(gate)
        settle(gate, minutes=1)
        assert gate.status(case) == "outcome_unknown"
        stripe.finish_late()
        settle(gate, minutes=1)
        assert (gate.status(case), len(stripe.refunds)) == ("executed", 1)

    def test_pending_then_succeeded_then_failed_days_later(self, gate, stripe):
        stripe.new_status, seen = "pending", []
        case = self.refund(gate)
        for wait, then in [(0, "succeeded"), (MINUTE, "failed"), (9 * DAY, "failed")]:
            gate.work(after=wait)
            seen.append(gate.status(case))
            stripe.refunds[0]["status"] = then
        assert seen == ["verifying", "executed", "verification_failed"]
        assert (gate.reload(case).proposal.attention, len(stripe.refunds)) == ("verification_failed", 1)

    def test_two_refunds_on_one_charge_both_run(self, gate, stripe):
        cases = [self.refund(gate, 1000), self.refund(gate, 1000)]
        gate.work()
        assert [gate.status(case) for case in cases] == ["executed", "executed"]

    def test_our_own_unfinished_refund_counts(self, gate, stripe):
        stripe.script(500)
        self.refund(gate)
        gate.work()
        with refused("action-denied"):
            self.refund(gate)


class TestPeople:
    @pytest.fixture
    def unknown(self, gate, deduplicating):
        gate.endpoint.script("lose")
        case = gate.approved()
        gate.work()
        return case

    @pytest.mark.parametrize("found", [Status.EXECUTED, Status.FAILED])
    def test_recording_a_finding_sends_nothing(self, gate, unknown, found):
        with refused("invalid-field", "reason"):
            resolve.resolve(unknown.id, found, actor=gate.actor(), reason=" ")
        resolve.resolve(unknown.id, found, actor=gate.actor(), reason="I read their log.")
        settle(gate)
        case = gate.reload(unknown)
        assert (case.status, case.execution.verified, case.proposal.attention) == (found, None, "")
        assert len(gate.endpoint.requests) == 1

    def test_only_an_approver_records_a_finding(self, gate, unknown):
        with refused("role-not-allowed"):
            resolve.resolve(unknown.id, Status.FAILED, actor=gate.agent(), reason="Trust me.")

    def test_starting_again_does_not_let_the_authors_approve(self, gate):
        gate.define()
        case = gate.propose(actor=gate.actor("bob"))
        revise.revise(case.id, {"draft": {"amount": 9}}, actor=gate.actor("eve"))
        gate.work(after=HOUR + 1)
        successor = resolve.start_again(case.id, gate.window(), actor=gate.actor("ada"))
        for author in ("bob", "eve"):
            with refused("self-approval"):
                gate.vote(successor, author)
        assert gate.vote(successor, "kim").status == "approved"

    def test_starting_again_needs_a_settled_failure_and_its_own_approval(self, gate, unknown):
        def again():
            return resolve.start_again(unknown.id, gate.window(), actor=gate.actor("ada"))

        with refused("not-resolvable"):
            again()
        resolve.resolve(unknown.id, Status.FAILED, actor=gate.actor(), reason="Not there.")

        first, second = race(again, again)

        assert (first.id, first.status, Proposal.objects.count()) == (second.id, "pending", 2)
        with refused("self-approval"):
            gate.vote(first, "ada")
        gate.vote(first, "bo")
        gate.work()
        assert [request.key for request in gate.endpoint.effects] == [first.key]
