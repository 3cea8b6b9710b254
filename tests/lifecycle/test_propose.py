import hashlib
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
import rfc8785
from django.db import transaction
from msgspec import Raw

from approvals.errors import Refusal
from approvals.lifecycle import cancel
from approvals.lifecycle.propose import Submission, propose, propose_many
from approvals.models import AuditEvent, Proposal
from exactsend import actions
from exactsend.actions import ActionDenied, Direct
from tests.cast import DAY, HOUR, MINUTE, START, race, refused


def deny(action):
    raise ActionDenied("The order is closed.")


def test_the_digest_covers_bytes_envelope_window_and_quorum(gate):
    gate.define(quorum=lambda action: {"finance": 1, "director": 1})
    revision = gate.reload(case := gate.propose()).revision

    assert revision.terms == {
        "scheme": "exactsend/1",
        "proposal": str(case.id),
        "revision": 1,
        "type": "hook",
        "target": "42",
        "envelope": revision.terms["envelope"] | {"url": f"{gate.endpoint.url}/42"},
        "payload_sha256": hashlib.sha256(revision.payload).hexdigest(),
        "draft_sha256": hashlib.sha256(revision.draft).hexdigest(),
        "window": {"not_before": START, "not_after": START + HOUR},
        "quorum": {"finance": 1, "director": 1},
    }
    assert revision.digest == hashlib.sha256(rfc8785.dumps(revision.terms)).hexdigest()


def test_numbers_and_nul_reach_the_wire_unchanged(gate):
    gate.define()
    draft = {"big": 10**400, "fine": Decimal("0.10000000000000000000001"), "far": Decimal("1e400"), "nul": "a\0b"}
    gate.approved(draft=draft)
    gate.work()
    assert gate.endpoint.requests[0].json() == draft


def test_rules_see_a_python_callers_draft_as_it_will_be_stored(gate):
    seen = []
    gate.define(adapter=gate.webhook(validate=lambda action: seen.append(action.draft)))
    gate.approved(draft={"rates": (0.1, 2)})
    assert seen == [{"rates": [Decimal("0.1"), 2]}] * 2


@pytest.mark.parametrize(
    "moment",
    [
        START + HOUR,
        Decimal(f"{START + HOUR}.0"),
        "2027-01-15T09:00:00Z",
        " 2027-01-15t09:00:00.0004z ",
        "2027-01-15 10:00:00+01:00",
        datetime(2027, 1, 15, 9, tzinfo=UTC),
    ],
)
def test_a_time_is_read_in_each_of_its_forms(gate, moment):
    gate.define()
    assert gate.propose(window={"not_before": START, "not_after": moment}).not_after == START + HOUR


@pytest.mark.parametrize(
    ("not_after", "cause"),
    [
        ("2027-10-31T02:30:00", "no offset"),
        (datetime(2027, 10, 31), "no offset"),  # noqa: DTZ001
        ((START + HOUR) // 1000, "looks like seconds"),
        ((START + HOUR) * 1000, "microseconds"),
        (str(START + HOUR), "in quotes"),
        (Decimal(f"{START + HOUR}.5"), "whole number"),
        (Decimal("1e999999"), "between the years"),
        ("2027-02-30T00:00:00Z", "not a real time"),
        ("2027-01-16", "not a time"),
        (True, "not a time"),
        (None, "not a time"),
        (-1, "between the years"),
        (START - HOUR, "later than not_before"),
        (START - 1, "has passed"),
    ],
)
def test_a_bad_window_names_its_cause(gate, not_after, cause):
    gate.define()
    with refused("invalid-window", "window.not_after") as raised:
        gate.propose(window={"not_before": START - HOUR, "not_after": not_after})
    assert cause in raised.value.message


def test_a_window_is_refused_not_clamped(gate):
    gate.define()
    assert gate.propose(window=gate.window(closes_in=DAY)).not_after == START + DAY
    with refused("window-too-wide"):
        gate.propose(window=gate.window(closes_in=DAY + 1))


def nested(depth):
    return {"a": nested(depth - 1)} if depth > 1 else {}


@pytest.mark.parametrize(
    ("given", "code", "path"),
    [
        ({"window": None}, "invalid-window", "window"),
        ({"window": {"not_before": START, "not_after": START + 1, "zone": "UTC"}}, "invalid-window", "window"),
        ({"type": "other"}, "unknown-action-type", "type"),
        ({"target": " "}, "invalid-field", "target"),
        ({"target": 42}, "invalid-field", "target"),
        ({"target": ".."}, "invalid-draft", "target"),
        ({"status": "approved"}, "invalid-field", "status"),
        ({"reason": "a\0b"}, "invalid-field", "reason"),
        ({"group": "\ud800"}, "invalid-field", "group"),
        ({"context": {"url": "javascript:alert(1)"}}, "invalid-field", "context.url"),
        ({"requested_by": "nobody"}, "invalid-requester", "requested_by"),
        ({"draft": []}, "invalid-draft", "draft"),
        ({"draft": {}}, "invalid-draft", "draft.amount"),
        ({"draft": {"amount": "7"}}, "invalid-draft", "draft.amount"),
        ({"draft": {"amount": Decimal("7.5")}}, "invalid-draft", "draft.amount"),
        ({"draft": {"amount": 10**30}}, "invalid-draft", "draft.amount"),
        ({"draft": {"amount": 1, "x": [float("nan")]}}, "invalid-draft", "draft.x.0"),
        ({"draft": {"amount": 1, "x": "\udc00"}}, "invalid-draft", "draft.x"),
        ({"draft": {"amount": 1, "x": nested(64)}}, "invalid-draft", "draft.x.a"),
    ],
)
def test_bad_input_names_the_field_and_stores_nothing(gate, given, code, path):
    schema = {"required": ["amount"], "properties": {"amount": {"type": "number", "multipleOf": 0.5}}}
    gate.define(draft_schema=schema, amount=lambda action: (action.draft["amount"], "eur"))
    agent, events = gate.agent(), AuditEvent.objects.count()

    with pytest.raises(Refusal) as raised:
        propose(Submission(gate.request() | given, "k"), actor=agent)

    assert (raised.value.code, raised.value.path[: len(path)]) in [(code, path), (code, "draft")]
    assert (Proposal.objects.count(), AuditEvent.objects.count()) == (0, events)


def test_a_rule_that_trips_over_the_draft_names_the_missing_field(gate):
    gate.define(quorum=lambda action: 2 if action.draft["total"] else 1)
    with refused("invalid-draft", "draft.total"):
        gate.propose()


def test_validate_runs_at_proposal(gate):
    gate.define(adapter=gate.webhook(validate=deny))
    with refused("action-denied") as raised:
        gate.propose()
    assert raised.value.message == "The order is closed."


def test_a_token_is_limited_to_its_types(gate):
    gate.define()
    gate.define("other")
    with refused("type-not-allowed"):
        gate.propose("other", actor=gate.agent("hook"))


def test_a_requester_can_be_demanded(gate):
    gate.define(require_requester=True)
    with refused("invalid-requester"):
        gate.propose()
    assert gate.propose(requested_by="Kim <kim@client.test>").proposal.requested_by == "kim@client.test"


class TestIdempotency:
    def test_a_replay_is_answered_before_any_validation(self, gate):
        gate.define()
        first = gate.propose(draft={"a": 1, "b": 2}, key="k")
        replay = propose(Submission(gate.request(" HOOK", draft={"b": 2, "a": 1}, window=0), "k"), actor=gate.agent())
        assert (replay.replayed, replay.case.id) == (True, first.id)

    @pytest.mark.parametrize("change", [{"target": "43"}, {"draft": {"amount": 1}}, {"draft": 5}, {"type": "nope"}])
    def test_anything_else_under_the_key_is_refused(self, gate, change):
        gate.define()
        gate.propose(key="k")
        with refused("idempotency-key-reused"):
            propose(Submission(gate.request() | change, "k"), actor=gate.agent())

    def test_another_service_has_keys_of_its_own(self, gate):
        gate.define()
        assert gate.propose(key="k").id != gate.propose(key="k", actor=gate.agent(service="other")).id

    def test_parallel_proposals_under_one_key_make_one(self, gate):
        gate.define()
        gate.agent()
        cases = race(*[lambda: gate.propose(key="k")] * 16)
        assert {case.id for case in cases} == {Proposal.objects.get().id}

    def test_a_customer_who_is_only_named_can_still_be_deleted(self, gate):
        gate.define()
        kim = gate.person("kim", roles=[], is_staff=False)
        case = gate.propose(requested_by="KIM")
        assert kim.delete()[0] == 1
        gate.vote(case)
        gate.work()
        assert gate.status(case) == "executed"

    def test_a_customer_who_is_named_cannot_approve_once_promoted_under_a_new_address(self, gate):
        gate.define()
        nora = gate.person("nora", is_staff=False)
        case = gate.propose(requested_by=nora.email)
        nora.is_staff, nora.email = True, "nora@corp.test"
        nora.save()
        with refused("self-approval"):
            gate.vote(case, "nora")

    def test_a_replay_that_lost_a_race_is_compared_as_it_was_given(self, gate):
        gate.define()
        original = gate.propose(draft={"amount": Decimal("-0e0")}, key="k")
        raced = gate.request(draft=Raw(original.revision.draft))
        assert propose_many([Submission(raced, "k")], actor=gate.agent())[0].replayed

    def test_each_item_of_a_batch_has_its_own_result(self, gate):
        gate.define()
        old = gate.propose(key="old")
        items = [("a", {}), ("old", {}), ("bad", {"window": 0}), ("a", {}), ("a", {"target": "43"}), ("b", {})]
        results = propose_many([Submission(gate.request() | change, key) for key, change in items], actor=gate.agent())

        told = [result.code if isinstance(result, Refusal) else result.replayed for result in results]
        assert told == [False, True, "invalid-window", True, "idempotency-key-reused", False]
        assert (results[1].case.id, results[3].case.id) == (old.id, results[0].case.id)
        assert Proposal.objects.count() == 3

    def test_a_batch_that_loses_one_key_to_another_request_stores_the_rest_unchanged(self, gate):
        def take_the_first_key(action):
            if action.target == "second" and not rivals:
                rivals.append(None)
                rivals[:] = race(lambda: gate.propose(target="first", draft=draft, key="first"))
            return 1

        gate.define(quorum=take_the_first_key)
        rivals, draft = [], {"amount": Decimal("1.10"), "note": "\N{EN DASH}"}
        requests = [gate.request(target=name, draft=draft) for name in ("first", "second")]
        first, second = propose_many([Submission(each, each["target"]) for each in requests], actor=gate.agent())

        assert (first.replayed, first.case.id, second.replayed) == (True, rivals[0].id, False)
        assert gate.reload(second.case).revision.payload == '{"amount":1.10,"note":"\N{EN DASH}"}'.encode()
        assert all(each["draft"] is draft for each in requests)

    def test_batches_with_keys_in_common_do_not_deadlock(self, gate):
        gate.define()
        agent, items = gate.agent(), [Submission(gate.request(), f"k{n}") for n in range(40)]
        race(*[lambda step=step: propose_many(items[::step], actor=agent) for step in (1, -1, 1, -1)])
        assert Proposal.objects.count() == 40


class TestPendingLimit:
    def test_parallel_proposals_stop_at_the_limit(self, gate, settings):
        settings.EXACTSEND_MAX_PENDING = 5
        gate.define()
        gate.agent()
        results = race(*[gate.propose] * 8)
        assert [result.code for result in results if isinstance(result, Refusal)] == ["too-many-pending"] * 3

    def test_a_large_limit_is_exact_and_a_decision_makes_room(self, gate, settings):
        settings.EXACTSEND_MAX_PENDING = 1203
        gate.define()
        first = gate.propose()
        for _ in range(4):
            propose_many([Submission(gate.request())] * 350, actor=gate.agent())
        assert Proposal.objects.count() == 1203

        cancel.cancel(first.id, actor=gate.agent())
        gate.propose()
        gate.propose(actor=gate.agent(service="other"))
        with refused("too-many-pending"):
            gate.propose()


class TestDirect:
    @pytest.fixture(autouse=True)
    def _type(self, gate):
        gate.define(direct=Direct(when=lambda action: action.draft["amount"] < 5000, limit=2, per=timedelta(hours=1)))

    def test_the_reply_carries_the_outcome(self, gate):
        case = gate.propose()
        assert (case.status, case.execution.direct, len(gate.endpoint.requests)) == ("executed", True, 1)
        assert [(vote.approver, vote.consumed_at) for vote in case.votes] == [("policy", START)]

    @pytest.mark.parametrize("draft", [{"amount": 5000}, {"makes the rule": "raise"}])
    def test_what_does_not_match_is_held(self, gate, draft):
        assert gate.propose(draft=draft).status == "pending"

    def test_it_is_held_if_the_decision_would_lapse_before_the_window(self, gate):
        assert gate.propose(window=gate.window(opens_in=10 * MINUTE + 1)).status == "pending"
        later = gate.propose(window=gate.window(opens_in=10 * MINUTE))
        gate.work(after=10 * MINUTE)
        assert (later.status, gate.status(later)) == ("approved", "executed")

    def test_the_limit_rolls_and_is_for_each_service(self, gate):
        assert [gate.propose().status for _ in range(3)] == ["executed", "executed", "pending"]
        assert gate.propose(actor=gate.agent(service="other")).status == "executed"
        gate.clock.advance(HOUR - 1)
        assert gate.propose().status == "pending"
        gate.clock.advance(1)
        assert gate.propose().status == "executed"

    def test_parallel_runs_with_one_left_under_the_limit(self, gate):
        gate.propose()
        assert sorted(case.status for case in race(*[gate.propose] * 16)) == ["executed"] + ["pending"] * 15
        assert len(gate.endpoint.requests) == 2

    def test_a_batch_cannot_pass_the_limit(self, gate):
        propose_many([Submission(gate.request())] * 5, actor=gate.agent())
        gate.work()
        assert len(gate.endpoint.requests) == 2

    def test_the_decision_is_never_renewed(self, gate):
        case = gate.propose(window=gate.window(opens_in=MINUTE))
        gate.work(after=10 * MINUTE + 1)
        assert (gate.status(case), gate.endpoint.requests) == ("pending", [])

    def test_in_a_callers_transaction_it_starts_at_the_commit(self, gate):
        with transaction.atomic():
            proposal = actions.propose("hook", "42", {"amount": 1}, by="billing", within=timedelta(minutes=5))
            assert gate.endpoint.requests == []
        assert gate.status(proposal) == "executed"

    def test_a_callers_rollback_takes_it_along(self, gate):
        with transaction.atomic():
            actions.propose("hook", "42", {"amount": 1}, by=gate.person(), within=timedelta(minutes=5))
            transaction.set_rollback(True)
        gate.work(after=MINUTE)
        assert (Proposal.objects.count(), gate.endpoint.requests) == (0, [])
