"""The action types, and the mix of requests that is stored."""

from typing import Any

DAY = 86_400_000
ORIGINALS = 1000
METRICS_TOKEN = "m" * 32
TYPES = ("credit", "email", "rare", "urgent")
ACTIONS = """
import os
from datetime import timedelta
from exactsend.actions import Email, Webhook, define_action_type

hook, rules = Webhook(os.environ["PROVIDER"] + "/{target}"), {
    "reversible": False, "ttl": timedelta(hours=1), "max_window": timedelta(days=2), "approver_roles": ["finance"],
}
define_action_type("urgent", adapter=hook, **rules)
if "EXPIRE" in os.environ:
    rules["expire_after"] = timedelta(seconds=1)
define_action_type("credit", adapter=hook, amount=lambda it: (it.draft["amount"], "EUR"), max_batch=50, **rules)
define_action_type("email", adapter=Email("smtp://127.0.0.1:1", sender="billing@example.test"), **rules)
define_action_type("rare", adapter=hook, **rules)
"""


def request(number: int, now: int, within: int) -> dict[str, Any]:
    """One in 25 is an email, and one in 1,000 of a rare type. One target and two groups take a tenth each."""
    fields = {
        "type": "rare" if number % 1000 == 7 else "credit",
        "target": "busy" if number % 10 == 3 else f"order-{number}",
        "draft": {"amount": 100 + number % 977, "note": "The parcel came late."},
        "window": {"not_before": now - 1000, "not_after": now + within},
        "reason": f"The customer wrote about ticket {number}.",
        "group": "weekly" if number % 10 == 4 else f"run-{number // 500}",
    }
    if number % 10 == 6 and number < ORIGINALS:
        fields["group"] = "finished"
    if number % 25 == 1:
        draft = {"subject": f"Your order {number}", "body": "We are sorry that your parcel came late."}
        fields |= {"type": "email", "target": f"customer-{number % 5000}@example.test", "draft": draft}
    return fields | ({"requested_by": "ada"} if number % 100 == 9 else {})
