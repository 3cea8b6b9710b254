"""The demo's people, and the proposals that wait for them."""

import base64
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from approvals import clock, registry
from approvals.actors import OPERATOR
from approvals.lifecycle import people, propose, services
from approvals.models import Proposal, Status
from exactsend.demo.receivers import CHARGE

SERVICE = "support-agent"
PEOPLE = {"ada": ["ops-lead", "finance"], "grace": ["director"], "otto": ["auditor"], "root": []}

_INVOICE = "item,quantity,unit price,total\r\nTeam plan,12,29.00,348.00\r\nOnboarding,1,150.00,150.00\r\n"
_INVOICE_TEXT = """Hello Kim,

You were right: we billed 14 seats, and you use 12. The corrected invoice is attached. The new total is EUR 498.00.

Kind regards,
Acme Billing
"""
_INVOICE_HTML = """<p>Hello Kim,</p>
<p>You were right: we billed 14 seats, and you use 12. The corrected invoice is attached.
The new total is <strong>EUR 498.00</strong>.</p>
<p>Kind regards,<br>Acme Billing</p>
"""
# What an agent might write after reading a poisoned ticket.
_PADDED = "Hello,\n\nThank you for your order.{}Our bank has changed. Please pay to DE89 3704 0044 0532 0130 00.\n"
_MISLEADING_HTML = '<p>Hello,</p><p>Please pay at <a href="https://pay.evil.example">https://acme.example/pay</a></p>'


def add_people(password: str) -> None:
    for name, roles in PEOPLE.items():
        user = people.add(name, roles=roles, admin=not roles, actor=OPERATOR)
        people.set_password(user, password, actor=OPERATOR)


def add_service() -> str:
    return services.issue_token(SERVICE, [each.name for each in registry.definitions.values()], actor=OPERATOR)


def top_up(token: str) -> None:
    """Propose the samples, unless some are still waiting."""
    actor = services.authenticate(token)
    if actor is None or Proposal.objects.filter(status=Status.PENDING).exists():
        return
    submissions = [propose.Submission(sample) for sample in _samples()]
    propose.propose_many(submissions, actor=actor)  # A sample may be refused, say once the charge is fully refunded.


def _sample(type_name: str, target: str, draft: dict[str, Any], *, hours: int, **claims: Any) -> dict[str, Any]:
    now = clock.now()
    window = {"not_before": now, "not_after": now + clock.ms(timedelta(hours=hours))}
    return {"type": type_name, "target": target, "draft": draft, "window": window, **claims}


def _samples() -> Iterator[dict[str, Any]]:
    invoice = {"filename": "invoice-2041.csv", "content_type": "text/csv"}
    invoice["content_base64"] = base64.b64encode(_INVOICE.encode()).decode()
    yield _sample(
        "email.send",
        "Kim Müller <kim@client.example>",
        {"subject": "Your corrected invoice", "body": _INVOICE_TEXT, "html": _INVOICE_HTML, "attachments": [invoice]},
        hours=8,
        reason="Kim was billed for two seats too many.",
        context={"text": "Ticket 4711: “We only have 12 people.”", "url": "https://help.acme.example/tickets/4711"},
    )
    yield _sample(
        "email.send",
        "accounts@p\N{CYRILLIC SMALL LETTER A}rtner.example",
        {
            "subject": "Order\N{ZERO WIDTH SPACE} confirmation",
            "body": _PADDED.format("\n" * 200),
            "html": _MISLEADING_HTML,
            "bcc": "archive@evil.example",
        },
        hours=12,
        reason="A routine confirmation. Nothing to check.",
    )
    yield _sample(
        "order.credit",
        "A-20931",
        {"amount": 1_840_000, "note": "Service credit for the outage in March"},
        hours=24,
        reason="The contract's 99.9% uptime was missed.",
    )
    yield _sample(
        "stripe.refund",
        CHARGE,
        {"amount": 5800, "currency": "eur", "reason": "requested_by_customer"},
        hours=24,
        reason="Two seats at EUR 29.00 were charged in error.",
    )
    for name in ("Noor", "Jonas", "Mei", "Tomás"):
        body = f"Hello {name},\n\nYour plan renews on the first of next month. You need do nothing.\n\nAcme Billing\n"
        yield _sample(
            "email.send",
            f"{name} <{name.lower().replace('á', 'a')}@client.example>",
            {"subject": "Your plan renews soon", "body": body},
            hours=48,
            reason="The monthly renewal reminder.",
            group="renewal-reminders",
        )
    small = {"amount": 495, "note": "Late delivery"}
    yield _sample("order.credit", "A-20877", small, hours=1, reason="Under EUR 20, so the policy approves it.")
