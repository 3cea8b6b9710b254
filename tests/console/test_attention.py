"""What needs attention, and what a person can do about it. None of it sends anything."""

import pytest

from approvals.actors import OPERATOR
from approvals.lifecycle import govern
from exactsend.actions import Accepted, Verdict
from tests.cast import MINUTE
from tests.console.conftest import assert_refused
from tests.console.scenes import CONSOLE, page

ATTENTION = CONSOLE + "attention/"


def sent(gate, answer=200, **hooks):
    gate.define(adapter=gate.webhook(**hooks))
    gate.endpoint.script(answer)
    case = gate.approved()
    gate.work()
    return case


def test_doubt_is_listed_with_its_attempt_and_where_to_look(gate, ada, sign_in):
    case = sent(gate, 503)
    assert ada.listed(ATTENTION) == ["42"]
    assert sign_in("eve", roles=["legal"]).listed(ATTENTION) == []
    text = ada.read(page(case))
    assert "Attempt 1 Unknown Fri 15 Jan 2027, 08:00:00 UTCHTTP 503" in text
    assert f"Idempotency-Key: {case.key}" in text
    assert_refused(ada.post(page(case, "dismiss/")), 409, "not-resolvable")


@pytest.mark.parametrize("found", ["executed", "failed"])
def test_a_finding_needs_a_reason_and_sends_nothing(gate, ada, found):
    case = sent(gate, 503)
    assert_refused(ada.post(page(case, "resolve/"), {"found": found, "reason": " "}), 422, "invalid-field")
    assert_refused(ada.post(page(case, "resolve/"), {"found": "approved", "reason": "x"}), 422, "invalid-field")
    text = ada.read(ada.post(page(case, "resolve/"), {"found": found, "reason": "Read the shop's log."}).url)
    gate.work()
    assert (gate.status(case), len(gate.endpoint.requests), ada.listed(ATTENTION)) == (found, 1, [])
    assert "Read the shop's log." in text
    assert ("ada recorded this by hand. It is not verified." in text) == (found == "executed")


def test_checking_again_asks_the_provider(gate, ada):
    answers = []
    case = sent(gate, 503, recover=lambda send: answers[0] if answers else None)
    assert "Check again" in ada.read(page(case))
    answers.append(Accepted("credit-7"))
    assert "Referencecredit-7" in ada.read(ada.post(page(case, "check/")).url)
    assert (gate.status(case), len(gate.endpoint.requests)) == ("executed", 1)


def test_a_provider_that_disagrees_is_never_shown_as_success(gate, ada):
    case = sent(gate, verify=lambda send, replayed: Verdict(False, "The credit is for 40, not 4000."))
    reply = ada.get(page(case))
    assert '<span class="badge bad">The provider disagrees</span>' in reply.text
    assert "The credit is for 40, not 4000." in reply.text
    assert 'value="executed"' not in reply.text


def test_a_failure_can_be_dismissed(gate, ada):
    case = sent(gate, 422)
    ada.post(page(case, "dismiss/"))
    assert (gate.status(case), ada.listed(ATTENTION)) == ("failed", [])


def test_a_blocked_action_says_what_holds_it(gate, ada):
    gate.define()
    govern.pause("hook", paused=True, actor=OPERATOR)
    gate.approved()
    gate.work()
    assert "An administrator has paused hook. Blocked" in ada.read(ATTENTION)


def test_an_approved_action_that_expires_unsent_stays_listed_until_dismissed(gate, ada):
    gate.define()
    govern.pause("hook", paused=True, actor=OPERATOR)
    case, _ = (
        gate.approved(window=gate.window(closes_in=MINUTE)),
        gate.propose(target="undecided", window=gate.window(closes_in=MINUTE)),
    )
    gate.work(after=MINUTE + 1)
    assert ada.listed(ATTENTION) == ["42"]
    assert "Approved, but expired unsent" in ada.read(page(case))
    ada.post(page(case, "dismiss/"))
    assert (gate.status(case), ada.listed(ATTENTION)) == ("expired", [])


def test_a_click_that_changed_nothing_is_not_called_recorded(gate, ada, sign_in):
    case, bo = sent(gate, 422), sign_in("bo")
    reply = bo.post(CONSOLE + "batch/", {"decision": "approve", "ballot": f"{case.id}:{case.revision.digest}"})
    assert "recorded for 0 of 1. 1 had been decided already." in bo.read(reply.url)
    assert "had been decided already" in bo.read(bo.decide(case, url=f"{page(case)}?then=next").url)
