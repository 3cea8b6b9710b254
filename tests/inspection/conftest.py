import base64

import pytest

from adapters.base import Action
from approvals.inspection import content, previews
from approvals.models import Proposal
from exactsend.actions import Email, StripeRefund
from exactsend.testing.smtp import FakeSmtp
from exactsend.testing.stripe import FakeStripe

SENDER = "Billing <billing@example.test>"


def rendered(target="kim@example.test", **draft):
    action = Action("mail", target, {"subject": "Your order", "body": "Hello", **draft}, "xs_1", "agent")
    return Email("smtp://127.0.0.1:1025", sender=SENDER).render(action)


def email(target="kim@example.test", **draft):
    stored = rendered(target, **draft)
    return previews.parse(stored.payload, stored.envelope)


def file(filename, data=b"%PDF"):
    return {"filename": filename, "content_base64": base64.b64encode(data).decode()}


def said(findings):
    """The messages under each code."""
    findings = list(findings)
    return {each.code: " ".join(other.message for other in findings if other.code == each.code) for each in findings}


def warned(preview, **claims):
    return said(content.findings(Proposal(**claims), preview))


@pytest.fixture
def mailbox(gate):
    with FakeSmtp() as fake:
        gate.define("mail", adapter=Email(fake.url, sender=SENDER))
        yield fake


@pytest.fixture
def stripe(gate):
    with FakeStripe() as fake:
        gate.define("refund", adapter=StripeRefund(fake.api_key, base_url=fake.url))
        yield fake
