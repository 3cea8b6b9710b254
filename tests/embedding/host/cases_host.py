"""Copied into the unusual project, and run there by its own `manage.py test` and by pytest."""

import re
from datetime import timedelta
from io import StringIO

import pytest
from django.contrib.auth.models import Group
from django.core.management import call_command
from django.db import DatabaseError, transaction
from django.test import TestCase, TransactionTestCase
from django.urls import reverse
from support.actions import apologise
from support.models import Member

from approvals.audit import log
from approvals.models import AuditEvent, Proposal
from exactsend import testing
from exactsend.actions import Direct, Refusal, Transactional, define_action_type, propose

HOUR = timedelta(hours=1)
define_action_type(
    "group.add",
    adapter=Transactional(lambda action: Group.objects.create(name=action.target).pk, event="group.added"),
    reversible=True,
    ttl=HOUR,
    max_window=HOUR,
    approver_roles=["ops"],
    direct=Direct(when=lambda action: action.target == "small"),
)


def command(*words):
    call_command(*words, stdout=(out := StringIO()))
    return out.getvalue()


class CommittingTests(TransactionTestCase):
    def test_a_direct_run_waits_for_the_commit(self):
        with transaction.atomic():
            propose("group.add", "small", {}, by="tests", within=HOUR)
            assert not Group.objects.filter(name="small").exists()
        assert Group.objects.filter(name="small").exists()
        log.advance()

    def test_a_rollback_takes_the_proposal_with_it(self):
        with transaction.atomic():
            propose("group.add", "small", {}, by="tests", within=HOUR)
            transaction.set_rollback(True)
        assert not Proposal.objects.exists()
        assert not Group.objects.filter(name="small").exists()

    def test_evidence_is_protected_again_after_a_flush(self):
        apologise("kim@client.test", by="tests")
        call_command("flush", interactive=False)
        assert not Proposal.objects.exists()
        with self.assertRaisesMessage(DatabaseError, "append-only"):
            AuditEvent.objects.update(name="forged")

    def test_people_with_uuids_propose_and_approve_and_the_log_verifies(self):
        sam, ada, bob = (testing.approver(f"{name}@shop.test", "ops") for name in ("sam", "ada", "bob"))
        proposal = propose("group.add", "large", {}, by=sam, within=HOUR, requested_by="BOB@shop.test")
        for person in (sam, bob):
            with pytest.raises(Refusal) as raised:
                testing.approve(proposal, by=person)
            assert raised.value.code == "self-approval"
        self.client.force_login(ada)
        url = reverse("admin:approvals_proposal_change", args=[proposal.id])
        digest = re.search(r'name="digest" value="(\w+)"', self.client.get(url).getvalue().decode())[1]
        assert self.client.post(url, {"digest": digest, "decision": "approve"}).status_code == 302
        testing.run_due()
        assert "group.added" in testing.events(proposal)
        log.advance()
        command("verify_audit")
        assert "ada@shop.test" in command("export_audit")
        assert self.client.get(reverse("admin:approvals_proposal_receipt", args=[proposal.id])).status_code == 200


class PageTests(TestCase):
    def setUp(self):
        self.root = testing.approver(Member.objects.create(email="root@shop.test", is_superuser=True), "ops")
        self.client.force_login(self.root)

    def test_every_link_in_the_console_opens(self):
        command("add_service", "agent", "--type", "email.send")
        apologise("kim@client.test", by=testing.approver("sam@shop.test", "ops"))
        testing.reject(apologise("lee@client.test", by="tests"), by=self.root)
        seen, waiting = set(), {"/back/office/approvals/"}
        for person in (self.root, testing.approver("otto@shop.test", "auditor")):
            self.client.force_login(person)
            waiting |= {"/back/office/approvals/proposal/"}
            while waiting:
                seen.add(url := waiting.pop())
                page = self.client.get(url)
                assert page.status_code == 200, url
                links = set(re.findall(r'<a [^>]*href="(/[^"?#]*)', page.getvalue().decode()))
                assert all(link.startswith(("/back/office/", "/api/v1/")) or link == "/" for link in links), links
                waiting |= {link for link in links if "/approvals/" in link and "/receipt/" not in link} - seen
        assert {"/back/office/approvals/auditevent/", "/back/office/approvals/service/"} < seen

    def test_the_projects_own_admin_pages_are_djangos(self):
        for url in (
            "/back/office/",
            "/back/office/support/member/",
            f"/back/office/support/member/{self.root.pk}/change/",
        ):
            page = self.client.get(url)
            assert all(
                "django/contrib/admin" in each.origin.name or "django/forms" in each.origin.name
                for each in page.templates
            )
            assert "Content-Security-Policy" not in page.headers

    def test_deleting_somebody_whom_the_evidence_names_is_explained(self):
        apologise("kim@client.test", by=(sam := testing.approver("sam@shop.test", "ops")))
        assert self.client.get(f"/back/office/support/member/{sam.pk}/delete/").context["protected"]

    def test_the_api_ignores_the_projects_rest_framework_settings(self):
        token = command("add_service", "agent", "--type", "group.add").split()[-1]
        self.client.logout()
        with testing.pinned_clock() as clock:
            window = {"not_before": clock.now(), "not_after": clock.now() + 1000}
            reply = self.client.post(
                "/api/v1/proposals/",
                {"type": "group.add", "target": "large", "draft": {}, "window": window},
                content_type="application/json",
                headers={"Authorization": f"Bearer {token}", "Idempotency-Key": "1"},
            ).json()
            assert "/back/office/approvals/proposal/" in reply["review_url"]
            assert testing.request_changes(reply["id"], by=self.root, comment="Why?").status == "changes_requested"
