"""The project's own admin. In place of a change form, each row has a form that proposes its held action."""

from datetime import timedelta
from decimal import Decimal
from typing import Any
from uuid import uuid4

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from billing.models import CURRENCY, Customer, Invoice, Plan, Wallet, money
from exactsend.actions import Refusal, propose


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=500)
    # Made when the form is shown, so that a double click or a resent form makes one proposal.
    key = forms.UUIDField(initial=uuid4, widget=forms.HiddenInput)

    def draft(self) -> dict[str, Any]:
        return {}


class AmountForm(ReasonForm):
    amount = forms.DecimalField(label=f"Amount in {CURRENCY}", max_digits=9, decimal_places=2)
    field_order = ["amount"]

    def draft(self) -> dict[str, Any]:
        return {"amount": int(self.cleaned_data["amount"] * 100)}


class RefundForm(AmountForm):
    amount = forms.DecimalField(
        label=f"Amount in {CURRENCY}", max_digits=9, decimal_places=2, min_value=Decimal("0.01")
    )


class HeldAdmin(admin.ModelAdmin):
    action_type: str
    verb: str
    request_form = ReasonForm

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        row = get_object_or_404(self.model, pk=object_id)
        form = self.request_form(request.POST or None)
        if form.is_valid():
            try:
                proposal = propose(
                    self.action_type,
                    row.pk,
                    form.draft(),
                    by=request.user,
                    within=timedelta(days=1),
                    key=str(form.cleaned_data["key"]),
                    reason=form.cleaned_data["reason"],
                )
            except Refusal as refusal:
                form.add_error(None, refusal.message)
            else:
                return redirect("admin:approvals_proposal_change", proposal.id)
        context = {"title": f"{self.verb} {row}", "verb": self.verb, "form": form}
        return render(request, "admin/billing/request.html", self.admin_site.each_context(request) | context)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(Invoice)
class InvoiceAdmin(HeldAdmin):
    action_type, verb, request_form = "invoice.refund", "Refund", RefundForm
    list_display = ["number", "customer", "amount_charged", "amount_refunded"]
    ordering = ["number"]

    def amount_charged(self, invoice: Invoice) -> str:
        return money(invoice.charged)

    def amount_refunded(self, invoice: Invoice) -> str:
        return money(invoice.refunded)


@admin.register(Wallet)
class WalletAdmin(HeldAdmin):
    action_type, verb, request_form = "wallet.adjust", "Adjust", AmountForm
    list_display = ["customer", "holds"]

    def holds(self, wallet: Wallet) -> str:
        return money(wallet.balance)


@admin.register(Customer)
class CustomerAdmin(HeldAdmin):
    action_type, verb = "customer.suspend", "Suspend"
    list_display = ["code", "plan", "suspended"]


@admin.register(Plan)
class PlanAdmin(HeldAdmin):
    action_type, verb = "plan.archive", "Archive"
    list_display = ["code", "archived"]
