# ruff: noqa: PT009, PT027  These run under `manage.py test`, with no pytest.
from datetime import timedelta
from uuid import uuid4

from django.contrib.auth.models import User
from django.db import IntegrityError
from django.test import TestCase

from approvals.models import Proposal
from billing import actions, samples
from billing.models import Customer, Invoice, Plan, Refund, Wallet
from exactsend import testing
from exactsend.actions import Action, Refusal, propose


class BillingTests(TestCase):
    @classmethod
    def setUpTestData(cls):
        samples.create()
        cls.sam, cls.ada, cls.grace = (User.objects.get(username=name) for name in ("sam", "ada", "grace"))

    def ask(self, action_type, target, *, by=None, **draft):
        return propose(action_type, target, draft, by=by or self.sam, within=timedelta(hours=8))

    def run_with(self, proposal, *approvers):
        for person in approvers:
            testing.approve(proposal, by=person)
        testing.run_due()
        proposal.refresh_from_db()
        return proposal.status

    def assert_refused(self, code, function, *args, **kwargs):
        with self.assertRaises(Refusal) as raised:
            function(*args, **kwargs)
        self.assertEqual(raised.exception.code, code)

    def refunded(self):
        return Invoice.objects.get(pk="INV-1001").refunded

    def test_a_small_refund_needs_nobody(self):
        proposal = self.ask("invoice.refund", "INV-1001", amount=49_99)
        self.assertEqual(self.run_with(proposal), "executed")
        self.assertEqual(self.refunded(), 49_99)
        self.assertIn("invoice.refunded", testing.events(proposal))

    def test_a_large_refund_needs_two_people(self):
        proposal = self.ask("invoice.refund", "INV-1001", amount=1_000_00)
        self.assertEqual(self.run_with(proposal, self.ada, self.ada), "pending")
        self.assertEqual(self.refunded(), 0)
        self.assertEqual(self.run_with(proposal, self.grace), "executed")
        self.assertEqual(self.refunded(), 1_000_00)

    def test_a_large_refund_cannot_pass_as_many_small_ones(self):
        statuses = [self.run_with(self.ask("invoice.refund", "INV-1001", amount=49_00)) for _ in range(11)]
        self.assertEqual(statuses, ["executed"] * 10 + ["pending"])

    def test_nobody_approves_their_own_refund(self):
        proposal = self.ask("invoice.refund", "INV-1001", amount=50_00, by=self.ada)
        self.assert_refused("self-approval", testing.approve, proposal, by=self.ada)

    def test_a_rejected_refund_changes_nothing(self):
        proposal = self.ask("invoice.refund", "INV-1001", amount=50_00)
        testing.reject(proposal, by=self.ada)
        self.assertEqual((self.run_with(proposal), self.refunded()), ("rejected", 0))

    def test_a_stale_approval_refunds_nothing(self):
        with testing.pinned_clock() as clock:
            proposal = testing.approve(self.ask("invoice.refund", "INV-1001", amount=50_00), by=self.ada)
            clock.advance(timedelta(minutes=31))
            self.assertEqual((self.run_with(proposal), self.refunded()), ("pending", 0))

    def test_refunds_approved_together_never_pass_what_was_charged(self):
        proposals = [self.ask("invoice.refund", "INV-1002", amount=100_00) for _ in range(2)]
        for proposal in proposals:
            testing.approve(proposal, by=self.ada)
        self.assertCountEqual(map(self.run_with, proposals), ["executed", "failed"])
        self.assertEqual(Invoice.objects.get(pk="INV-1002").refunded, 100_00)

    def test_the_database_also_refuses_to_over_refund(self):
        with self.assertRaises(IntegrityError):
            actions.refund_invoice(Action("invoice.refund", "INV-1002", {"amount": 180_01}, "key", "sam"))

    def test_a_refund_is_idempotent_on_its_action_id(self):
        action = Action("invoice.refund", "INV-1001", {"amount": 10_00}, "key", "sam")
        self.assertEqual(actions.refund_invoice(action), actions.refund_invoice(action))
        self.assertEqual((Refund.objects.count(), self.refunded()), (1, 10_00))

    def test_a_wallet_is_adjusted(self):
        proposal = self.ask("wallet.adjust", "acme", amount=-75_00)
        self.assertEqual(self.run_with(proposal, self.ada), "executed")
        self.assertEqual(Wallet.objects.get(pk="acme").balance, 0)
        self.assertIn("wallet.adjusted", testing.events(proposal))

    def test_a_customer_is_suspended(self):
        proposal = self.ask("customer.suspend", "acme")
        self.assertEqual(self.run_with(proposal, self.ada), "executed")
        self.assertTrue(Customer.objects.get(pk="acme").suspended)
        self.assertIn("customer.suspended", testing.events(proposal))

    def test_a_plan_is_archived(self):
        proposal = self.ask("plan.archive", "legacy")
        self.assertEqual(self.run_with(proposal, self.ada), "executed")
        self.assertTrue(Plan.objects.get(pk="legacy").archived)
        self.assertIn("plan.archived", testing.events(proposal))

    def test_what_cannot_happen_is_refused_at_once(self):
        self.assert_refused("action-denied", self.ask, "invoice.refund", "INV-1002", amount=180_01)
        self.assert_refused("action-denied", self.ask, "invoice.refund", "INV-404", amount=1)
        self.assert_refused("invalid-draft", self.ask, "invoice.refund", "INV-1002", amount=-1)
        self.assert_refused("action-denied", self.ask, "wallet.adjust", "acme", amount=-75_01)
        self.assert_refused("action-denied", self.ask, "plan.archive", "team")

    def test_a_form_sent_twice_makes_one_proposal_that_shows_before_and_after(self):
        self.client.force_login(self.sam)
        form = {"amount": "1200.50", "reason": "Charged twice", "key": uuid4()}
        replies = [self.client.post("/admin/billing/invoice/INV-1001/change/", form) for _ in range(2)]
        self.assertEqual(Proposal.objects.get().amount, 1_200_50)

        self.client.force_login(self.ada)
        page = self.client.get(replies[1].url).getvalue().decode()
        self.assertRegex(page, r"(?s)Left to refund.*EUR 2,400\.00.*EUR 1,199\.50")

    def test_the_form_turns_a_negative_refund_down_in_euros(self):
        self.client.force_login(self.sam)
        form = {"amount": "-3", "reason": "A slip", "key": uuid4()}
        self.assertContains(self.client.post("/admin/billing/invoice/INV-1001/change/", form), "equal to 0.01")
