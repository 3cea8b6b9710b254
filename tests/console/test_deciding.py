"""The decision form, and everybody who must not get an approval through it."""

from functools import partial

import pytest
from django.db import OperationalError, connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from approvals.lifecycle import revise
from approvals.models import Approval, Proposal
from exactsend.actions import ActionDenied
from tests.cast import HOUR, MINUTE, race
from tests.console.conftest import assert_refused, words
from tests.console.scenes import CONSOLE, page


@pytest.fixture
def case(gate):
    gate.define()
    return gate.propose()


@pytest.mark.parametrize(
    ("decision", "status"),
    [("approve", "approved"), ("reject", "rejected"), ("request_changes", "changes_requested")],
)
def test_a_decision_is_recorded_and_redirects(gate, ada, case, decision, status):
    reply = ada.decide(case, decision, comment="Seen it.")
    assert (reply.status_code, reply.url, gate.status(case)) == (302, page(case), status)
    assert "Seen it." in ada.read(reply.url)


def test_approving_sets_no_cookie_and_adds_only_the_session_and_the_user(gate, ada, case):
    other, actor = gate.propose(), gate.actor()
    gate.actor = lambda name: actor
    with CaptureQueriesContext(connection) as bare:
        gate.vote(other)
    bare = len(bare)
    with CaptureQueriesContext(connection) as posted:
        reply = ada.decide(case)
    assert len(posted) <= bare + 2
    assert not reply.cookies
    assert not reply.templates


def test_a_double_click_votes_once_and_sends_once(gate, sign_in, case):
    replies = race(*(partial(sign_in().decide, case) for _ in range(2)))
    gate.work()
    replies.append(sign_in().decide(case))
    gate.work()
    assert [reply.status_code for reply in replies] == [302] * 3
    assert (Approval.objects.count(), len(gate.endpoint.requests)) == (1, 1)


def test_a_stale_digest_shows_the_new_revision_and_keeps_the_comment(gate, ada, case):
    newer = revise.revise(case.id, {"draft": {"amount": 9000}}, actor=gate.agent()).case
    reply = ada.decide(case, comment="Looks right")
    assert_refused(reply, 409, "stale-digest")
    assert f'name="digest" value="{newer.revision.digest}"' in reply.text
    assert "Looks right</textarea>" in reply.text
    assert gate.status(case) == "pending"


@pytest.mark.parametrize(
    "fields",
    [
        {"decision": ""},
        {"decision": "yes"},
        {"decision": "request_changes"},
        {"comment": "\0"},
        {"comment": "x" * 10_001},
    ],
)
def test_a_bad_form_is_refused(gate, ada, case, fields):
    assert_refused(ada.decide(case, **fields), 422, "invalid-field")
    assert gate.status(case) == "pending"


def test_a_denial_at_the_deciding_vote_is_shown(gate, ada):
    denials = []

    def validate(action):
        if denials:
            raise ActionDenied(denials[0])

    gate.define(adapter=gate.webhook(validate=validate))
    case = gate.propose()
    denials.append("The order is <closed>.")
    reply = ada.decide(case)
    assert_refused(reply, 422, "action-denied")
    assert "The order is &lt;closed&gt;." in reply.text
    assert not Approval.objects.exists()


def test_too_early_a_vote_is_not_offered_and_the_page_says_from_when(gate, ada):
    gate.define()
    case = gate.propose(window=gate.window(HOUR, 2 * HOUR))
    assert "You can give it from Fri 15 Jan 2027, 08:50:00 UTC" in ada.read(page(case))
    assert 'value="approve"' not in ada.get(page(case)).text
    assert_refused(ada.decide(case), 409, "approval-would-expire")


def test_approve_and_next_opens_the_most_urgent_that_can_be_approved(gate, ada, case):
    later = gate.propose(window=gate.window(0, 3 * HOUR))
    gate.propose(window=gate.window(30 * MINUTE, HOUR))
    reply = ada.decide(case, url=page(case) + "?then=next")
    assert reply.url.startswith(page(later))
    assert "Your decision on hook is recorded. This is the next request." in ada.read(reply.url)
    assert ada.decide(later, url=page(later) + "?then=next").url.startswith(CONSOLE + "?")
    assert gate.status(case) == gate.status(later) == "approved"


def test_a_notice_cannot_be_written_into_a_link(ada, case):
    assert "Approve everything" not in ada.read(CONSOLE + "?done=Approve everything")


@pytest.mark.parametrize("method", ["get", "head", "put", "options"])
@pytest.mark.parametrize("rest", ["change/", "cancel/", "edit/", "dismiss/", "check/"])
def test_only_a_post_changes_anything(gate, ada, case, method, rest):
    for visitor in (ada, Client()):
        getattr(visitor, method)(f"{page(case, rest)}?decision=approve&digest={case.revision.digest}")
    assert gate.history(case) == ["approval.requested"]


def test_a_post_needs_a_session_and_its_csrf_token(gate, case):
    fields = {"digest": case.revision.digest, "decision": "approve"}
    assert "login" in Client(headers={"Authorization": f"Bearer {gate.token()}"}).post(page(case), fields).url
    strict = Client(enforce_csrf_checks=True)
    strict.force_login(gate.person())
    reply = strict.post(page(case), fields)
    assert reply.status_code == 403
    assert "Nothing was changed" in words(reply)
    assert gate.status(case) == "pending"


def test_the_admins_own_urls_change_nothing_even_for_a_superuser(gate, sign_in, case):
    root = sign_in("root", is_superuser=True)
    before = list(Proposal.objects.values())
    fields = {
        "status": "approved",
        "_save": "1",
        "post": "yes",
        "action": "delete_selected",
        "_selected_action": case.id,
    }
    for url in (CONSOLE, CONSOLE + "add/", page(case), page(case, "delete/"), page(case, "history/")):
        root.post(url, fields)
    for model in ("revision", "approval", "execution", "attempt", "auditevent"):
        for rest in ("add/", "1/change/", "1/delete/"):
            assert root.post(f"/admin/approvals/{model}/{rest}", fields).status_code in (403, 404)
    assert list(Proposal.objects.values()) == before


def test_a_superuser_without_the_role_neither_sees_nor_decides(gate, sign_in, case):
    root = sign_in("root", roles=[], is_superuser=True)
    assert_refused(root.decide(case), 403, "role-not-allowed")
    for rest in ("change/", "edit/", "cancel/", "again/", "receipt/", "revisions/1/", "revisions/1/payload/"):
        assert_refused(root.get(page(case, rest)), 404, "unknown-proposal")
    assert root.listed(CONSOLE + "all/") == root.listed(f"{CONSOLE}all/?q={case.id}") == []
    assert gate.status(case) == "pending"


def test_an_auditor_reads_everything_and_decides_nothing(gate, sign_in, case):
    auditor = sign_in("ivy", roles=["auditor", "finance"])
    assert (auditor.listed(CONSOLE), auditor.listed(CONSOLE + "all/")) == ([], ["42"])
    assert case.revision.digest in auditor.read(page(case))
    assert 'name="decision"' not in auditor.get(page(case)).text
    assert auditor.decide(case).status_code == 403
    for rest in ("edit/", "cancel/", "check/", "dismiss/"):
        assert auditor.post(page(case, rest)).status_code == 403
    assert gate.history(case) == ["approval.requested"]


def test_the_requester_cannot_approve(gate, ada):
    gate.define()
    case = gate.propose(requested_by="ADA@example.test")
    assert 'value="approve"' not in ada.get(page(case)).text
    assert_refused(ada.decide(case), 403, "self-approval")


def test_seats_need_two_people_in_two_roles(gate, sign_in):
    gate.define(quorum={"finance": 1, "director": 1})
    by_finance, by_one = gate.propose(), gate.propose()
    for name in ("ada", "bo"):
        sign_in(name).decide(by_finance)
    both = sign_in("cy", roles=["finance", "director"])
    both.decide(by_one)
    both.decide(by_one)
    assert gate.status(by_finance) == gate.status(by_one) == "pending"
    assert "directorOpen seat" in both.read(page(by_finance))
    assert len(gate.reload(by_one).votes) == 1


def test_a_type_that_needs_a_passkey_asks_for_one_and_takes_no_vote_without(gate, ada):
    gate.define(require_passkey=True, max_batch=2)
    case = gate.propose()
    for url in (page(case), CONSOLE + "batch/"):
        assert 'name="assertion"' in ada.get(url).text
    assert_refused(ada.decide(case, assertion="{}"), 403, "passkey-required")
    ballot = {"ballot": f"{case.id}:{case.revision.digest}", "decision": "approve"}
    assert_refused(ada.post(CONSOLE + "batch/", ballot), 403, "passkey-required")


@pytest.mark.parametrize("lost_at", ["django_session", "approvals_approval"])
def test_a_lost_database_is_named_and_the_reader_is_told_to_look(gate, ada, lost_at):
    gate.define()
    case, is_lost = gate.propose(), False

    def fail_from_then_on(execute, sql, *rest):
        nonlocal is_lost
        if is_lost := is_lost or lost_at in sql:
            raise OperationalError
        return execute(sql, *rest)

    with connection.execute_wrapper(fail_from_then_on):
        reply = ada.decide(case)
    assert_refused(reply, 503, "database-unavailable")
    assert "may or may not have been recorded" in reply.text
    assert gate.status(case) == "pending"
