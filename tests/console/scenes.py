"""A day at an installation: a proposal in each state that the console has something to say about."""

from base64 import b64encode
from datetime import timedelta
from types import SimpleNamespace

from approvals.lifecycle import revise
from exactsend.actions import Email, StripeRefund, Transactional
from exactsend.testing.stripe import FakeStripe
from tests.cast import HOUR, MINUTE

CONSOLE = "/admin/approvals/proposal/"
LETTER = """Hello Kim,

You were charged twice for order 4821. We are sorry.

EUR 120.00 is on its way back to your card, and should
arrive within five days. The credit note is attached.

Acme Billing""".replace("should\n", "should ")


def page(case, rest="change/"):
    return f"{CONSOLE}{case.id}/{rest}"


def define_email(gate, **options):
    adapter = Email("smtp://127.0.0.1:1025", sender="Acme Billing <billing@acme.test>")
    gate.define("email.send", adapter=adapter, **options)


def propose_email(gate, to="Kim Lee <kim@example.test>", fields=None, **draft):
    draft = {"subject": "Your refund for order 4821", "body": LETTER, **draft}
    return gate.propose("email.send", to, draft, **fields or {})


def attachment(content, filename="credit-note-4821.pdf"):
    return {"filename": filename, "content_base64": b64encode(content).decode()}


def propose_refund(gate, amount, currency):
    with FakeStripe() as stripe:
        name = f"refund.{currency}"
        gate.define(
            name, adapter=StripeRefund(stripe.api_key, base_url=stripe.url), quorum={"finance": 1, "director": 1}
        )
        charge = stripe.add_charge(90_000, currency, charge_id="ch_3Qx81LkdIw")
        return gate.propose(name, charge, {"amount": amount, "currency": currency}, reason="The parcel was lost.")


def propose_adjustment(gate):
    def preview(action):
        return {"Balance": (1200, 1200 + action.draft["points"])}

    gate.define("wallet.adjust", adapter=Transactional(lambda action: None, event="wallet.adjusted", preview=preview))
    return gate.propose("wallet.adjust", "wallet-77", {"points": 300}, requested_by="ada")


def a_day(gate):
    gate.person("ada")
    gate.person("bo", roles=["director"])
    define_email(gate, editor_may_approve=True, ttl=timedelta(minutes=20), max_batch=5)
    gate.define("order.credit", max_batch=50, amount=lambda action: (action.draft["amount"], action.draft["currency"]))

    def credit(order, amount, currency="EUR", **fields):
        return gate.propose("order.credit", f"order-{order}", {"amount": amount, "currency": currency}, **fields)

    day = SimpleNamespace()
    for order, (name, fault) in enumerate({"executed": 200, "failed": 422, "unknown": 500}.items(), 4790):
        gate.endpoint.script(fault)
        setattr(day, name, gate.vote(credit(order, 2500)))
        gate.work(MINUTE)
    day.credits = [
        credit(order, amount, currency, group="late-deliveries", reason="Delivered six days late.")
        for order, amount, currency in [(4801, 1500, "EUR"), (4807, 4200, "EUR"), (4815, 700, "JPY")]
    ]
    day.email = propose_email(
        gate,
        bcc="archive@\N{CYRILLIC SMALL LETTER A}cme.test",
        attachments=[attachment(b"%PDF-1.7 " * 9)],
        fields={"reason": "Kim wrote in about a double charge.", "window": gate.window(5 * MINUTE, 45 * MINUTE)},
    )
    day.hostile = propose_email(
        gate,
        ", ".join(f"reader-{number}@example.test" for number in range(6)),
        subject="Invoice \N{RIGHT-TO-LEFT OVERRIDE}fdp.exe",
        body="Hello," + "\n" * 12 + "x" * 500,
        html='<p>Pay at <a href="https://b.test/">a.test</a></p><img src="http://127.0.0.1:9/p.gif"><script>1</script>',
        fields={"context": {"text": "Ticket\u200b 77", "url": "https://desk.example.test/" + "t" * 90}},
    )
    day.refund = gate.vote(propose_refund(gate, 12_000, "eur"), "bo", comment="Checked with the carrier.")
    day.adjustment = propose_adjustment(gate)
    day.revised = gate.vote(propose_email(gate, "lee@example.test"))
    changes = {"draft": {"subject": "Your refund", "body": LETTER.replace("120.00", "210.00")}}
    revise.revise(day.revised.id, {**changes, "window": gate.window(0, 3 * HOUR)}, actor=gate.agent("email.send"))
    gate.work(2 * MINUTE)
    return day


def every_page(day):
    lists = {name: f"{CONSOLE}{name}/" for name in ("attention", "mine", "all", "zone")}
    cases = ("email", "hostile", "refund", "adjustment", "revised", "executed", "failed", "unknown")
    return {
        "queue": CONSOLE,
        **lists,
        **{name: page(getattr(day, name)) for name in cases},
        "no-match": f"{CONSOLE}?q=nothing",
        "batch": f"{CONSOLE}batch/",
        "revision": page(day.revised, "revisions/1/"),
        "edit": page(day.hostile, "edit/"),
        "again": page(day.failed, "again/"),
        "cancel": page(day.adjustment, "cancel/"),
        "refused": page(day.executed, "edit/"),
        "missing": "/admin/nothing/",
    }
