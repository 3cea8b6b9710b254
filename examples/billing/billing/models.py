"""Amounts are in euro cents. Only billing/actions.py changes them."""

from decimal import Decimal

from django.db import models
from django.db.models import F, Q

CURRENCY = "EUR"


def money(cents: int) -> str:
    return f"{CURRENCY} {Decimal(cents).scaleb(-2):,f}"


class Plan(models.Model):
    code = models.SlugField(primary_key=True)
    archived = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.code


class Customer(models.Model):
    code = models.SlugField(primary_key=True)
    plan = models.ForeignKey(Plan, models.PROTECT, related_name="customers")
    suspended = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.code


class Wallet(models.Model):
    customer = models.OneToOneField(Customer, models.PROTECT, primary_key=True)
    balance = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.customer_id}'s wallet"


class Invoice(models.Model):
    number = models.SlugField(primary_key=True)
    customer = models.ForeignKey(Customer, models.PROTECT, related_name="invoices")
    charged = models.PositiveBigIntegerField()
    refunded = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(refunded__lte=F("charged")), name="never_over_refunded")]

    def __str__(self) -> str:
        return self.number


class Refund(models.Model):
    # One refund for each action, however often it is applied.
    action_id = models.CharField(max_length=64, unique=True)
    invoice = models.ForeignKey(Invoice, models.PROTECT, related_name="refunds")
    amount = models.PositiveBigIntegerField()

    def __str__(self) -> str:
        return f"{money(self.amount)} of {self.invoice_id}"
