"""The demo's action types. An actions file of your own looks the same, with real addresses."""

from datetime import timedelta

from exactsend.actions import Direct, Email, StripeRefund, Webhook, define_action_type
from exactsend.demo.place import State
from exactsend.testing.stripe import FakeStripe

_demo = State.load()

define_action_type(
    "email.send",
    description="Email a customer.",
    adapter=Email(f"smtp://127.0.0.1:{_demo.smtp_port}", sender="Acme Billing <billing@acme.example>"),
    reversible=False,
    ttl=timedelta(minutes=10),
    max_window=timedelta(days=3),
    approver_roles=["ops-lead"],
    editor_may_approve=True,
    max_batch=20,
)

define_action_type(
    "order.credit",
    description="Credit an order. The amount is in euro cents.",
    adapter=Webhook(f"http://127.0.0.1:{_demo.http_port}/orders/{{target}}/credits", dedupes_for=timedelta(hours=24)),
    draft_schema={
        "type": "object",
        "properties": {"amount": {"type": "integer", "minimum": 1}, "note": {"type": "string"}},
        "required": ["amount"],
        "additionalProperties": False,
    },
    reversible=True,
    ttl=timedelta(minutes=30),
    max_window=timedelta(days=3),
    approver_roles=["finance", "director"],
    quorum=lambda action: {"finance": 1, "director": 1} if action.draft["amount"] > 1_000_000 else 1,
    amount=lambda action: (action.draft["amount"], "EUR"),
    direct=Direct(when=lambda action: action.draft["amount"] < 2000, limit=20, per=timedelta(days=1)),
)

define_action_type(
    "stripe.refund",
    description="Refund part of a card payment.",
    adapter=StripeRefund(FakeStripe.api_key, base_url=f"http://127.0.0.1:{_demo.stripe_port}"),
    reversible=False,
    ttl=timedelta(minutes=10),
    max_window=timedelta(days=3),
    approver_roles=["finance"],
)
