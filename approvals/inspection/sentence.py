"""The one sentence that leads a review: what, to whom, how much, and whether it can be undone."""

from adapters.currencies import money
from approvals.inspection import domains, links
from approvals.inspection.findings import brief, listed
from approvals.inspection.mail import EmailPreview
from approvals.inspection.previews import DatabasePreview, Preview, RefundPreview
from approvals.lifecycle.case import Case


def of(case: Case, preview: Preview) -> str:
    undoing = "can" if case.rules.get("reversible") else "cannot"
    return f"{_action(case, preview)}; this {undoing} be undone."


def _action(case: Case, preview: Preview) -> str:
    row = case.proposal
    amount = "" if row.amount is None else f" for {money(row.amount, row.currency)}"
    subject = f"{case.type.name}{amount}" + (f" on {brief(row.target, 120)}" if row.target else "")
    match preview:
        case RefundPreview():
            blocking = " and block the customer's card" if preview.blocks_card else ""
            return f"Refund {preview.money} of the payment {preview.target}{blocking}"
        case EmailPreview():
            return _email(preview, amount)
        case DatabasePreview():
            return f"Apply {subject} in the database"
    envelope = case.revision.terms.get("envelope")
    host = links.host(str(envelope.get("url", ""))) if isinstance(envelope, dict) else ""
    return (
        f"Send {subject} to {host if domains.is_look_alike(host) else domains.readable(host)}"
        if host
        else f"Run {subject}"
    )


def _email(email: EmailPreview, amount: str) -> str:
    what = f"“{brief(email.subject, 120)}”" if email.subject.strip() else "a message with no subject"
    count = len(email.attachments)
    files = f" with {count} attachment{'s' * (count > 1)}" if count else ""
    visible = list(dict.fromkeys(each.shown for each in (*email.to, *email.cc)))
    blind = f", with a blind copy to {listed([each.shown for each in email.bcc], 2)}" if email.bcc else ""
    return f"Email {what}{amount}{files} to {listed(visible, 3)}{blind}"
