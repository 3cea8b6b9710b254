"""Many proposals, one page, one click."""

import re

from approvals.console import batch
from approvals.lifecycle import propose, revise
from approvals.models import Proposal
from tests.console.conftest import assert_refused, words
from tests.console.scenes import CONSOLE

BATCH = CONSOLE + "batch/"


def ballots(reply):
    return re.findall(r'name="ballot" value="(.*?)"', reply.text)


def ballot(case):
    return f"{case.id}:{case.revision.digest}"


def test_a_group_shows_its_items_their_warnings_and_the_totals(gate, ada):
    gate.define(max_batch=5, amount=lambda action: (action.draft["amount"], action.draft["in"]))
    drafts = [
        {"amount": 700, "in": "USD"},
        {"amount": 50, "in": "USD", "note": "a\u202eb"},
        {"amount": 700, "in": "JPY"},
    ]
    cases = [gate.propose(target=str(at), draft=draft, group="march") for at, draft in enumerate(drafts)]
    outside = gate.propose(draft=drafts[0])
    shown = ada.get(BATCH + "?group=march")
    assert "3 requests, in all JPY 700USD 7.50 1 with warnings" in words(shown)
    assert 'data-code="invisible-characters"' in shown.text
    reply = ada.post(BATCH, {"ballot": ballots(shown), "decision": "approve"})
    assert "Decision recorded for 3 of 3." in ada.read(reply.url)
    assert [gate.status(case) for case in (*cases, outside)] == ["approved"] * 3 + ["pending"]


def test_a_stale_item_is_left_out_and_named(gate, ada):
    gate.define(max_batch=5)
    fresh, stale = gate.propose(target="fresh"), gate.propose(target="order-9")
    revise.revise(stale.id, {"draft": {"amount": 1}}, actor=gate.agent())
    reply = ada.post(BATCH, {"ballot": [ballot(fresh), ballot(stale)], "decision": "approve"})
    assert "recorded for 1 of 2. 1 left out hook: order-9" in words(reply)
    assert "stale-digest" in reply.text
    assert (gate.status(fresh), gate.status(stale)) == ("approved", "pending")


def test_the_page_offers_no_more_than_one_click_may_approve(gate, ada):
    gate.define(max_batch=2)
    gate.define("single")
    gate.define("legal", approver_roles=["legal"], max_batch=5)
    cases = [gate.propose(), gate.propose(), gate.propose()]
    others = [gate.propose("single"), gate.propose(requested_by="ada"), gate.propose("legal", "secret")]
    shown = ada.get(BATCH, {"id": [case.id for case in (*others, *cases)]})
    assert ballots(shown) == [ballot(case) for case in cases[:2]]
    assert "2 left out" in words(shown)
    assert "They stay in the queue." in shown.text
    assert "secret<" not in shown.text
    assert_refused(ada.post(BATCH, {"ballot": list(map(ballot, cases)), "decision": "approve"}), 422, "batch-too-large")
    reply = ada.post(BATCH, {"ballot": ballot(others[2]), "decision": "approve"})
    assert_refused(reply, 403, "role-not-allowed")
    assert "secret" not in reply.text
    assert not Proposal.objects.exclude(status="pending").exists()


def test_what_the_page_cannot_show_is_not_offered(gate, ada, monkeypatch):
    monkeypatch.setattr(batch, "MOST_BYTES", 100)
    gate.define(max_batch=5)
    for size in (60, 60, 200):
        gate.propose(draft={"text": "x" * size})
    shown = ada.get(BATCH)
    assert len(ballots(shown)) == 1
    assert "too large to show with others" in shown.text


def test_five_hundred_fit_on_a_page_and_in_djangos_default_form_limit(gate, ada, settings):
    settings.DATA_UPLOAD_MAX_NUMBER_FIELDS = 1000
    gate.define(max_batch=500)
    propose.propose_many([propose.Submission(gate.request(target=str(n))) for n in range(500)], actor=gate.agent())
    assert ada.post(BATCH, {"ballot": ballots(ada.get(BATCH)), "decision": "approve"}).status_code == 302
    assert Proposal.objects.filter(status="approved").count() == 500


def test_an_empty_or_garbled_batch_is_refused(ada):
    assert "Nothing here can be approved together" in ada.read(BATCH)
    for reply in (ada.get(BATCH + "?ticked=1"), ada.get(BATCH + "?id=x"), ada.post(BATCH, {"decision": "approve"})):
        assert_refused(reply, 422, "invalid-field")
