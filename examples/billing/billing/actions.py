"""The four held actions. exactsend imports every installed app's `actions` module at start-up.

Each `check_` runs when the action is proposed, when it is approved, and again under the lock just before it is applied.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from django.db.models import F, Model

from billing.models import CURRENCY, Customer, Invoice, Plan, Refund, Wallet, money
from exactsend.actions import Action, ActionDenied, Direct, Transactional, define_action_type

M = TypeVar("M", bound=Model)
Changes = dict[str, tuple[object, object]]

SMALL = 50_00
LARGE = 1_000_00
MOST = 1_000_000_00


def find(model: type[M], action: Action) -> M:
    if (row := model._default_manager.filter(pk=action.target).first()) is None:
        raise ActionDenied(f"There is no {model._meta.verbose_name} {action.target}.")
    return row


def lock(model: type[Model]) -> Callable[[Action], object]:
    return lambda action: model._default_manager.select_for_update().filter(pk=action.target).first()


def amount(action: Action) -> int:
    return int(action.draft["amount"])


def check_refund(action: Action) -> None:
    invoice = find(Invoice, action)
    if amount(action) > (left := invoice.charged - invoice.refunded):
        raise ActionDenied(f"Only {money(left)} of {invoice} is left to refund.")


def preview_refund(action: Action) -> Changes:
    invoice = find(Invoice, action)
    left = invoice.charged - invoice.refunded
    return {
        "Refunded": (money(invoice.refunded), money(invoice.refunded + amount(action))),
        "Left to refund": (money(left), money(left - amount(action))),
    }


def refund_invoice(action: Action) -> dict[str, int]:
    refund, is_new = Refund.objects.get_or_create(
        action_id=action.key, defaults={"invoice_id": action.target, "amount": amount(action)}
    )
    if is_new:
        Invoice.objects.filter(pk=action.target).update(refunded=F("refunded") + refund.amount)
    return {"refund": refund.pk}


def check_adjustment(action: Action) -> None:
    wallet = find(Wallet, action)
    if amount(action) == 0:
        raise ActionDenied("An adjustment of zero changes nothing.")
    if wallet.balance + amount(action) < 0:
        raise ActionDenied(f"{wallet} holds only {money(wallet.balance)}.")


def preview_adjustment(action: Action) -> Changes:
    balance = find(Wallet, action).balance
    return {"Balance": (money(balance), money(balance + amount(action)))}


def adjust_wallet(action: Action) -> None:
    Wallet.objects.filter(pk=action.target).update(balance=F("balance") + amount(action))


def check_suspension(action: Action) -> None:
    if find(Customer, action).suspended:
        raise ActionDenied(f"{action.target} is already suspended.")


def preview_suspension(action: Action) -> Changes:
    return {"Status": ("suspended" if find(Customer, action).suspended else "active", "suspended")}


def suspend_customer(action: Action) -> None:
    Customer.objects.filter(pk=action.target).update(suspended=True)


def check_archiving(action: Action) -> None:
    plan = find(Plan, action)
    if plan.archived:
        raise ActionDenied(f"{plan} is already archived.")
    if plan.customers.filter(suspended=False).exists():
        raise ActionDenied(f"{plan} still has active customers.")


def preview_archiving(action: Action) -> Changes:
    return {"Status": ("archived" if find(Plan, action).archived else "on sale", "archived")}


def archive_plan(action: Action) -> None:
    Plan.objects.filter(pk=action.target).update(archived=True)


def held(**fields: dict[str, Any]) -> dict[str, Any]:
    """The policy that all four share, for a draft with exactly these fields."""
    return {
        "ttl": timedelta(minutes=30),
        "max_window": timedelta(days=1),
        "approver_roles": ["finance"],
        "draft_schema": {"properties": fields, "required": list(fields), "additionalProperties": False},
    }


def by_amount(minimum: int) -> dict[str, Any]:
    """Small amounts need nobody, and large ones need two people. The same function applies them all."""
    return held(amount={"type": "integer", "minimum": minimum, "maximum": MOST, "description": "In cents."}) | {
        "amount": lambda action: (amount(action), CURRENCY),
        "direct": Direct(when=lambda action: abs(amount(action)) < SMALL, limit=10, per=timedelta(days=1)),
        "quorum": lambda action: 2 if abs(amount(action)) >= LARGE else 1,
    }


define_action_type(
    "invoice.refund",
    adapter=Transactional(
        refund_invoice, event="invoice.refunded", lock=lock(Invoice), validate=check_refund, preview=preview_refund
    ),
    reversible=False,
    **by_amount(minimum=1),
)
define_action_type(
    "wallet.adjust",
    adapter=Transactional(
        adjust_wallet, event="wallet.adjusted", lock=lock(Wallet), validate=check_adjustment, preview=preview_adjustment
    ),
    reversible=True,
    **by_amount(minimum=-MOST),
)
define_action_type(
    "customer.suspend",
    adapter=Transactional(
        suspend_customer,
        event="customer.suspended",
        lock=lock(Customer),
        validate=check_suspension,
        preview=preview_suspension,
    ),
    reversible=True,
    **held(),
)
define_action_type(
    "plan.archive",
    adapter=Transactional(
        archive_plan, event="plan.archived", lock=lock(Plan), validate=check_archiving, preview=preview_archiving
    ),
    reversible=True,
    **held(),
)
