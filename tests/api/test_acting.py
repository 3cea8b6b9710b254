from approvals.actors import OPERATOR
from approvals.lifecycle import govern
from approvals.models import Approval, Revision
from exactsend.actions import Accepted, ActionDenied
from tests.api.conftest import Api, problem
from tests.cast import HOUR, MINUTE, race, tampering


def test_a_revision_starts_without_votes_and_the_old_ones_cannot_fire(api, gate):
    case = gate.approved()
    response = api.act(case, "revisions", {"window": gate.window(closes_in=2 * HOUR)})
    assert (response.status_code, response.json()["status"]) == (201, "pending")
    assert response.json()["revision"]["number"] == 2
    assert problem(api.act(case, "execute"))[:2] == (409, "not-approved")


def test_a_revision_that_changes_nothing_is_200_and_keeps_the_votes(api, gate):
    response = api.act(gate.approved(), "revisions", {"target": " 42", "draft": {"amount": 4000}})
    assert (response.status_code, response.json()["status"]) == (200, "approved")


def test_a_revision_can_insist_on_the_digest_that_it_builds_on(api, gate):
    case = gate.propose()
    assert api.act(case, "revisions", {"target": "43", "digest": case.revision.digest.upper()}).status_code == 201
    stale = api.act(case, "revisions", {"target": "44", "digest": case.revision.digest})
    assert problem(stale) == (409, "stale-digest", "digest")
    assert problem(api.act(case, "revisions", {"digest": 1})) == (422, "invalid-field", "digest")
    assert problem(api.act(case, "revisions", {"type": "other"})) == (422, "invalid-field", "type")


def test_revisions_stop_at_fifty(api, gate):
    case = gate.propose()
    replies = [api.act(case, "revisions", {"target": f"t{number}"}) for number in range(50)]
    assert replies[-2].json()["revision"]["number"] == 50
    assert problem(replies[-1])[:2] == (409, "too-many-revisions")


def test_cancel_wins_before_the_send_and_can_be_repeated(api, gate):
    case = gate.approved()
    assert api.act(case, "cancel", {"comment": "Mistake"}).json()["status"] == "canceled"
    assert api.act(case, "cancel").json()["status"] == "canceled"
    assert api.get(f"proposals/{case.id}/events/").json()["results"][-1]["note"] == "Mistake"
    gate.work()
    assert gate.endpoint.requests == []


def test_after_the_send_nothing_can_be_canceled_revised_or_sent_again(api, gate):
    case = gate.approved()
    assert api.act(case, "execute").json()["status"] == "executed"
    for response in (api.act(case, "cancel"), api.act(case, "revisions", {"target": "43"}), api.act(case, "execute")):
        assert problem(response)[:2] == (409, "already-consumed")
    assert len(gate.endpoint.requests) == 1


def test_when_cancel_races_the_send_one_wins_and_the_caller_is_told_which(api, gate):
    for _ in range(5):
        case, before = gate.approved(), len(gate.endpoint.requests)
        canceled, executed = race(lambda c=case: api.act(c, "cancel"), lambda c=case: api.act(c, "execute"))
        outcome = (canceled.status_code, executed.status_code, len(gate.endpoint.requests) - before)
        assert outcome in [(200, 409, 0), (409, 200, 1)]


def test_each_of_the_executors_refusals_is_a_409_that_spends_nothing(gate):
    def validate(action):
        if action.target in denied:
            raise ActionDenied("No longer.")

    def code_for(case):
        status, code, _ = problem(api.act(case, "execute"))
        assert status == 409
        return code

    denied = set()
    gate.define(adapter=gate.webhook(validate=validate))
    api = Api(gate)
    assert code_for(gate.propose()) == "not-approved"
    assert code_for(gate.approved(window=gate.window(opens_in=1))) == "outside-window"
    doomed, tampered, lapsing = gate.approved(target="denied"), gate.approved(), gate.approved()
    denied.add("denied")
    assert code_for(doomed) == "action-denied"
    with tampering():
        Revision.objects.filter(proposal=tampered.id).update(payload=b'{"amount":4001}')
    assert code_for(tampered) == "integrity-failed"
    govern.pause("hook", paused=True, actor=OPERATOR)
    assert code_for(lapsing) == "paused"
    gate.clock.advance(10 * MINUTE + 1)
    assert api.read(lapsing)["status"] == "pending"
    assert code_for(lapsing) == "approval-expired"
    assert not Approval.objects.filter(consumed_at__isnull=False).exists()
    assert gate.endpoint.requests == []


def test_reconcile_finds_a_lost_reply_without_sending_again(gate):
    gate.define(adapter=gate.webhook(recover=lambda send: Accepted("found-1") if visible else None))
    api, case, visible = Api(gate), gate.approved(), False
    gate.endpoint.script("reset")
    assert api.act(case, "execute").json()["status"] == "outcome_unknown"
    visible = True
    shown = api.act(case, "reconcile").json()
    assert (shown["status"], shown["execution"]["provider_ref"]) == ("executed", "found-1")
    assert len(gate.endpoint.requests) == 1
