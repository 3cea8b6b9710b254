import hashlib
import json
import uuid
from datetime import timedelta

import pytest

from approvals.actors import OPERATOR
from approvals.audit import signing
from approvals.audit.verifier import receipt
from approvals.lifecycle import erase, govern
from approvals.models import Approval, AuditEvent, Execution, Proposal, Revision
from tests.api.conftest import Api, problem
from tests.cast import DAY, HOUR, MINUTE, START, tampering
from tests.statements import recorded


def test_a_sent_proposal_shows_its_spent_vote_and_its_execution(api, gate):
    case = gate.vote(gate.propose(), comment="Fine")
    gate.work(after=5)
    shown = api.read(case)
    assert shown["approvals"] == [
        {
            "approver": "ada",
            "decision": "approve",
            "comment": "Fine",
            "revision": 1,
            "decided_at": START,
            "expires_at": START + 10 * MINUTE,
            "consumed_at": START + 5,
            "execution_key": case.key,
        }
    ]
    assert shown["execution"].items() >= {"key": case.key, "provider_ref": "effect-1", "verified": None}.items()


def test_a_poll_gets_304_without_loading_the_draft(api, gate):
    path = f"proposals/{gate.propose().id}/"
    first = api.get(path)
    with recorded() as captured:
        again = api.get(path, {"If-None-Match": f'"other", W/{first["ETag"]}'})
    assert (again.status_code, again.content) == (304, b"")
    assert (again["ETag"], again["Retry-After"]) == (first["ETag"], "2")
    assert len(captured) == 2
    assert not any('"draft"' in query or '"payload"' in query for query in captured)


def test_the_etag_changes_whenever_the_reply_does(api, gate):
    case = gate.propose()
    steps = [
        lambda: govern.pause("hook", paused=True, actor=OPERATOR),
        lambda: gate.vote(case),
        lambda: govern.override("hook", {"ttl": timedelta(minutes=5)}, actor=OPERATOR),
        gate.work,
        lambda: govern.pause("hook", paused=False, actor=OPERATOR),
        lambda: gate.work(after=MINUTE),
        lambda: Execution.objects.update(reason="The provider is slow."),
        lambda: Execution.objects.update(verified=True),
    ]
    seen = []
    for step in steps:
        step()
        response = api.get(f"proposals/{case.id}/")
        seen.append((response["ETag"], response.content))
    assert len(set(seen)) == len(dict(seen)) == len({content for _, content in seen}) >= 7
    assert "Retry-After" not in response


def test_a_blocked_proposal_says_why(api, gate):
    govern.pause("hook", paused=True, actor=OPERATOR)
    case = gate.approved()
    gate.work()
    shown = api.read(case)
    assert (shown["status"], shown["blocked"], shown["attention"]) == ("approved", "paused", "blocked")
    assert "paused" in shown["detail"]


def test_a_lapse_and_an_expiry_show_before_any_sweep(api, gate):
    case = gate.approved()
    gate.clock.advance(10 * MINUTE)
    assert api.read(case)["status"] == "approved"
    gate.clock.advance(1)
    assert api.read(case)["status"] == "pending"
    gate.clock.advance(HOUR)
    names = [event["name"] for event in api.get(f"proposals/{case.id}/events/").json()["results"]]
    assert names == ["approval.requested", "approval.approved", "approval.lapsed", "approval.expired"]


def test_events_say_who_did_what(api, gate):
    case = gate.vote(gate.propose(), decision="reject", comment="Too much")
    last = api.get(f"proposals/{case.id}/events/").json()["results"][-1]
    assert last.items() >= {"name": "approval.rejected", "actor": "person:ada", "note": "Too much", "at": START}.items()


def test_each_revisions_payload_is_a_download_of_the_exact_bytes(api, gate):
    case = gate.propose()
    manifest = api.act(case, "revisions", {"draft": {"html": "<script>"}}).json()["revision"]["manifest"]
    first, second = (api.get(f"proposals/{case.id}/revisions/{number}/payload/") for number in (1, 2))
    assert first.content == b'{"amount":4000}'
    assert hashlib.sha256(second.content).hexdigest() == manifest["payload_sha256"]
    assert (second["Content-Type"], second["X-Content-Type-Options"]) == ("application/octet-stream", "nosniff")
    assert second["Content-Disposition"].startswith("attachment")
    for number in ("0", "3", "-1", "one", "9" * 5000):
        assert problem(api.get(f"proposals/{case.id}/revisions/{number}/payload/"))[:2] == (404, "unknown-revision")


def test_a_vote_inserted_with_sql_is_not_shown(api, gate):
    gate.approved()
    case, forged = gate.propose(), Approval.objects.get()
    forged.id, forged.proposal_id, forged.digest = uuid.uuid4(), case.id, case.revision.digest
    forged.save(force_insert=True)
    assert api.read(case)["approvals"] == []


def every_call(api, case):
    reads = ["", "events/", "receipt/", "revisions/1/payload/"]
    responses = [api.get(f"proposals/{case.id}/{path}") for path in reads]
    responses += [api.act(case, "revisions", {"target": "43"})]
    return responses + [api.act(case, verb) for verb in ("execute", "reconcile", "cancel")]


@pytest.mark.parametrize(
    "tamper",
    [
        lambda: Revision.objects.update(manifest=b'{}, "status": "executed'),
        lambda: Revision.objects.update(manifest=b"\xff", digest=hashlib.sha256(b"\xff").hexdigest()),
        lambda: Revision.objects.update(draft=b"{"),
        lambda: Revision.objects.update(payload=b"other"),
        lambda: Revision.objects.all()._raw_delete("default"),
        lambda: Proposal.objects.update(seal=""),
        lambda: Proposal.objects.update(seal="00000000:00"),
    ],
)
def test_a_tampered_proposal_is_never_a_500_and_never_sent(api, gate, tamper):
    case = gate.approved(key="k")
    with tampering():
        tamper()
    for response in [api.get("proposals/"), api.propose(key="k"), *every_call(api, case)]:
        assert response.status_code < 500
        assert response["Content-Type"] == "application/octet-stream" or json.loads(response.content)
    assert gate.endpoint.requests == []


def test_a_receipt_verifies_offline(api, gate):
    case = gate.approved()
    gate.work()
    response = api.get(f"proposals/{case.id}/receipt/")
    assert response["Content-Disposition"].startswith("attachment")
    assert receipt.verify(response.content, signing.public_keys()).receipt == response.json()
    assert case.revision.digest.encode() in response.content


def test_an_erased_proposal_still_answers_and_shows_no_content(api, gate):
    request = gate.request(target="private", draft={"private": 1}, reason="private", context="private")
    case = gate.vote(gate.propose(**request, key="k"), comment="private")
    gate.work()
    before = api.get(f"proposals/{case.id}/")["ETag"]
    assert erase.erase([case.id], actor=OPERATOR) == {case.id: None}
    responses = [*every_call(api, case), api.get("proposals/"), api.send(request, "k")]
    assert [each.status_code for each in responses] == [200, 200, 200, 410, 409, 409, 200, 409, 200, 200]
    assert not any(b"private" in each.content for each in responses)
    assert responses[0]["ETag"] != before
    shown = responses[0].json()
    assert (shown["status"], shown["erased_at"], shown["intact"]) == ("executed", START, True)
    assert shown["revision"]["manifest"] is shown["revision"]["draft"] is None


def test_tampered_content_is_withheld(api, gate):
    case = gate.propose()
    with tampering():
        Revision.objects.update(draft=b'{"amount":1}', payload=b'{"amount":1}')
        AuditEvent.objects.filter(subject=case.id).update(body=b"{")
    assert api.read(case)["revision"]["draft"] is None
    assert problem(api.get(f"proposals/{case.id}/revisions/1/payload/"))[:2] == (409, "integrity-failed")
    assert [event["intact"] for event in api.get(f"proposals/{case.id}/events/").json()["results"]] == [False]
    Proposal.objects.update(status="executed")
    assert api.read(case)["intact"] is False


@pytest.mark.parametrize("stranger", [{"service": "other"}, {"types": ["other"]}])
def test_a_proposal_beyond_the_token_is_like_one_that_does_not_exist(api, gate, stranger):
    gate.define("other")
    case, other = gate.approved(), Api(gate, **stranger)
    assert {problem(response) for response in every_call(other, case)} == {(404, "unknown-proposal", None)}
    assert other.get("proposals/").json()["results"] == []
    assert gate.status(case) == "approved"


def test_another_services_key_makes_a_proposal_of_its_own(api, gate):
    mine, theirs = api.propose(key="k"), Api(gate, "other").propose(key="k")
    assert theirs.status_code == 201
    assert theirs.json()["id"] != mine.json()["id"]


def test_action_types_are_the_tokens_own_with_the_limits_in_force(api, gate):
    schema = {"type": "object", "required": ["amount"]}
    definition = gate.define("credit", description="Credit an order.", draft_schema=schema, max_batch=5)
    govern.override("credit", {"ttl": timedelta(minutes=1), "max_batch": 2}, actor=OPERATOR)
    govern.pause("credit", paused=True, actor=OPERATOR)
    [shown] = Api(gate, types=["credit"]).get("action-types/").json()["results"]
    expected = {"name": "credit", "description": "Credit an order.", "reversible": False, "paused": True}
    expected |= {"ttl": MINUTE, "max_batch": 2, "max_window": DAY, "draft_schema": definition.schema}
    assert shown.items() >= expected.items()
    assert shown["target_help"]
