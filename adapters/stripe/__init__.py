"""Refunds through Stripe: the approved bytes are the real request."""

from adapters.stripe.adapter import StripeRefund
from adapters.stripe.refund import Refund, read_refund

__all__ = ["Refund", "StripeRefund", "read_refund"]
