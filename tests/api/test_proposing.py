import hashlib
import json
from datetime import timedelta
from decimal import Decimal

import pytest
import rfc8785
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals.models import Approval, Proposal
from exactsend.actions import ActionDenied, Direct, Transactional, Verdict
from tests.api.conftest import Api, problem, stored
from tests.cast import DAY, HOUR, MINUTE, START, race


def test_a_proposal_is_held_and_shown_with_its_digest(api, gate):
    context = {"text": "Ticket 7", "url": "https://desk.test/7"}
    response = api.propose(reason="Late", context=context, requested_by="kim@client.test", group="march")
    shown = response.json()
    assert response.status_code == 201
    assert response["Location"] == f"http://127.0.0.1:8000/api/v1/proposals/{shown['id']}/"
    assert response["Exactsend-Time"] == str(START)
    assert shown["review_url"] == f"http://127.0.0.1:8000/admin/approvals/proposal/{shown['id']}/change/"
    expected = {"type": "hook", "target": "42", "status": "pending", "blocked": None, "direct": False, "intact": True}
    expected |= {"reason": "Late", "context": context, "requested_by": "kim@client.test", "group": "march"}
    expected |= {"created_at": START, "approvals": [], "execution": None}
    assert {name: shown[name] for name in expected} == expected
    revision = shown["revision"]
    assert (revision["number"], revision["author"], revision["draft"]) == (1, "agent", {"amount": 4000})
    assert revision["digest"] == hashlib.sha256(rfc8785.dumps(revision["manifest"])).hexdigest()
    assert api.get(f"proposals/{shown['id']}/").json() == shown
    assert gate.endpoint.requests == []


def test_numbers_of_any_size_reach_the_reply_and_the_wire_unchanged(api, gate):
    gate.define("now", direct=Direct(when=lambda action: True))
    draft = '{"a":0.1000000000000000000000001,"b":123456789012345678901234567890,"c":1e400,"d":' + "9" * 5000 + "}"
    body = json.dumps(gate.request("now", draft={"x": 0})).replace('{"x": 0}', draft)
    response = Api(gate, types=["now"]).send(body.encode())

    def exact(text):
        return json.loads(text, parse_float=Decimal, parse_int=Decimal)

    assert exact(response.content)["revision"]["draft"] == exact(gate.endpoint.requests[0].body) == exact(draft)


def test_a_direct_run_answers_with_its_outcome(gate):
    adapter = Transactional(lambda action: {"balance": 60}, event="wallet.adjusted")
    gate.define(adapter=adapter, direct=Direct(when=lambda action: True))
    shown = Api(gate).propose().json()
    assert (shown["status"], shown["direct"], shown["execution"]["result"]) == ("executed", True, {"balance": 60})
    assert [vote["approver"] for vote in shown["approvals"]] == ["policy"]


def test_a_direct_run_that_was_revised_and_approved_is_not_called_direct(gate):
    gate.define(direct=Direct(when=lambda action: True))
    api, case = Api(gate), gate.propose(window=gate.window(opens_in=MINUTE))
    assert api.read(case)["direct"]
    assert not api.act(case, "revisions", {"window": gate.window()}).json()["direct"]
    gate.vote(gate.reload(case))
    gate.work()
    assert (api.read(case)["status"], api.read(case)["direct"]) == ("executed", False)


def test_a_replay_returns_the_original_even_with_a_window_that_has_closed(api, gate):
    request = gate.request()
    first = api.send(request, "order-88")
    gate.clock.advance(2 * HOUR)
    again = api.send(request, "order-88")
    assert (again.status_code, again.json()["id"], again.json()["status"]) == (200, first.json()["id"], "expired")


def test_a_replay_is_compared_with_the_original_request_and_not_with_a_revision(api):
    first = api.propose(key="k").json()
    api.post(f"proposals/{first['id']}/revisions/", {"draft": {"amount": 1}})
    assert api.propose(key="k").json()["revision"]["number"] == 2
    assert problem(api.propose(key="k", draft={"amount": 1}))[1] == "idempotency-key-reused"


def test_a_replay_of_what_ran_is_verified_again(gate):
    def verify(send, replayed):
        return Verdict(not replayed, "Reversed." if replayed else "")

    gate.define(adapter=gate.webhook(verify=verify), direct=Direct(when=lambda action: True))
    api = Api(gate)
    assert api.propose(key="k").json()["execution"]["verified"] is True
    again = api.propose(key="k").json()
    assert (again["status"], again["execution"]["reason"]) == ("verification_failed", "Reversed.")
    assert len(gate.endpoint.requests) == 1


@pytest.mark.parametrize("change", [{"target": "43"}, {"draft": {"amount": 1}}, {"type": "nonsense"}, {"draft": 5}])
def test_anything_else_under_a_key_is_refused_before_validation(api, gate, change):
    api.propose(key="k")
    assert problem(api.send(gate.request() | change, "k")) == (422, "idempotency-key-reused", "Idempotency-Key")


def test_a_key_is_the_same_bare_quoted_and_in_a_bulk_item(api, gate):
    key = 'Müller "88"'
    forms = [key, f"  {key} ", '"Müller \\"88\\""']
    replies = [api.propose(key=form.encode().decode("latin-1")) for form in forms]
    bulk = api.post("proposals/bulk/", {"proposals": [{"key": f" {key}", **gate.request()}]}).json()
    assert [each.status_code for each in replies] + [bulk["results"][0]["status"]] == [201, 200, 200, 200]


@pytest.mark.parametrize("headers", [{}, {"Idempotency-Key": " "}, {"Idempotency-Key": '""'}])
def test_the_key_is_required(api, gate, headers):
    response = api.post("proposals/", gate.request(), headers=headers)
    assert problem(response) == (400, "idempotency-key-required", "Idempotency-Key")


def test_sixteen_parallel_proposals_and_a_double_click_make_one_send(api, gate):
    replies = race(*[lambda: api.propose(key="once")] * 16)
    assert sorted(each.status_code for each in replies) == [200] * 15 + [201]
    assert {each.json()["id"] for each in replies} == {str(Proposal.objects.get().id)}
    case = gate.reload(Proposal.objects.get())
    gate.person()
    race(*[lambda: gate.vote(case)] * 2)
    gate.work()
    assert (Approval.objects.count(), len(gate.endpoint.requests)) == (1, 1)


def test_sixteen_parallel_direct_runs_with_one_left_run_one(gate):
    gate.define(direct=Direct(when=lambda action: True, limit=1, per=timedelta(days=1)))
    statuses = [each.json()["status"] for each in race(*[Api(gate).propose] * 16)]
    assert sorted(statuses) == ["executed"] + ["pending"] * 15


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"type": "nonsense"}, (422, "unknown-action-type", "type")),
        ({"type": "other"}, (403, "type-not-allowed", "type")),
        ({"target": None}, (422, "invalid-field", "target")),
        ({"draft": []}, (422, "invalid-draft", "draft")),
        ({"status": "approved"}, (422, "invalid-field", "status")),
        ({"context": {"url": "javascript:alert(1)"}}, (422, "invalid-field", "context.url")),
        ({"requested_by": "nobody"}, (422, "invalid-requester", "requested_by")),
        ({"window": None}, (422, "invalid-window", "window")),
        ({"window": {"not_before": START, "not_after": START + 2 * DAY}}, (422, "window-too-wide", "window")),
        ({"window": {"not_before": 0, "not_after": START // 1000}}, (422, "invalid-window", "window.not_after")),
    ],
)
def test_bad_input_is_refused_with_its_path_and_stores_nothing(api, gate, change, refusal):
    gate.define("other")
    before = stored()
    assert problem(api.send(gate.request() | change)) == refusal
    assert stored() == before


def test_a_window_with_no_offset_is_told_so(api):
    response = api.propose(window={"not_before": "2027-10-31T02:30:00", "not_after": "2027-10-31T03:00:00Z"})
    assert problem(response) == (422, "invalid-window", "window.not_before")
    assert "offset" in response.json()["detail"]


def test_a_denial_is_passed_on(gate):
    def deny(action):
        raise ActionDenied("Already refunded.")

    gate.define(adapter=gate.webhook(validate=deny))
    response = Api(gate).propose()
    assert problem(response)[:2] == (422, "action-denied")
    assert "Already refunded." in response.json()["detail"]


def test_a_service_may_keep_only_so_many_undecided(api, settings):
    settings.EXACTSEND_MAX_PENDING = 1
    api.propose(key="first")
    assert problem(api.propose()) == (429, "too-many-pending", None)
    assert api.propose(key="first").status_code == 200


def test_a_refused_bulk_item_is_no_replay_of_a_later_one_under_its_key(api, gate):
    items = [{"key": "k", **gate.request(**change)} for change in ({"window": None}, {}, {"window": None})]
    results = api.post("proposals/bulk/", {"proposals": items}).json()["results"]
    assert [result["status"] for result in results] == [422, 201, 200]


def test_each_bulk_item_has_its_own_result_in_order(api, gate):
    api.propose(key="old")
    items = [
        {"key": "a", **gate.request(target="1")},
        {"key": "old", **gate.request()},
        {"key": "old", **gate.request(target="2")},
        gate.request(),
        "nonsense",
        {"key": "b", **gate.request(window=gate.window(closes_in=-MINUTE))},
        {"key": "a", **gate.request(target="1")},
        {"key": 7, **gate.request()},
    ]
    response = api.post("proposals/bulk/", {"proposals": items})
    results = response.json()["results"]
    assert response.status_code == 200
    assert [each["status"] for each in results] == [201, 200, 422, 400, 422, 422, 200, 422]
    assert [(each["problem"]["code"], each["problem"]["path"]) for each in results if "proposal" not in each] == [
        ("idempotency-key-reused", "key"),
        ("idempotency-key-required", "key"),
        ("invalid-field", None),
        ("invalid-window", "window.not_after"),
        ("invalid-field", "key"),
    ]
    assert results[0]["proposal"]["id"] == results[6]["proposal"]["id"]
    assert Proposal.objects.count() == 2


@pytest.mark.parametrize(
    ("body", "refusal"),
    [
        ([], (422, "invalid-field", None)),
        ({}, (422, "invalid-field", "proposals")),
        ({"proposals": [{}] * 501}, (413, "too-large", "proposals")),
    ],
)
def test_a_bad_bulk_request_is_refused_whole(api, body, refusal):
    assert problem(api.post("proposals/bulk/", body)) == refusal


def test_proposing_takes_the_same_few_statements_for_one_and_for_five_hundred(api, gate):
    def statements(work):
        with CaptureQueriesContext(connection) as captured:
            assert work().status_code < 300
        return len(captured)

    def bulk(size):
        items = [{"key": f"{size}-{number}", **gate.request(target=str(number))} for number in range(size)]
        return statements(lambda: api.post("proposals/bulk/", {"proposals": items}))

    api.propose()
    assert statements(api.propose) <= 8
    assert bulk(500) == bulk(2)
    assert Proposal.objects.count() == 504
