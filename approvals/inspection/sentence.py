"""The one sentence that leads a review: what, to whom, how much, and whether it can be undone."""

from adapters.currencies import money
from approvals.inspection import domains, links
from approvals.inspection.findings import brief, listed
from approvals.inspection.mail import EmailPreview
from approvals.inspection.previews import Preview, RefundPreview
from approvals.lifecycle.case import Case


def of(case: Case, preview: Preview) -> str:
    undoing = "can" if case.rules.get("reversible") else "cannot"
    return f"{_action(case, preview)}; this {undoing} be undone."


def _action(case: Case, preview: Preview) -> str:
    """The proposer's free text comes last and in quotes, so that it cannot pass for the rest."""
    row = case.proposal
    amount = "" if row.amount is None else f" for {money(row.amount, row.currency)}"
    what, target = f"{case.type.name}{amount}", f" on {_quoted(row.target)}" if row.target else ""
    match preview, case.revision.terms:
        case RefundPreview() as refund, _:
            blocking = " and block the customer's card" if refund.blocks_card else ""
            return f"Refund {refund.money} of the payment {refund.target}{blocking}"
        case EmailPreview() as email, _:
            return _email(email, amount)
        case _, {"envelope": {"url": str(url)}} if host := links.host(url):
            return f"Ask {domains.shown(host)} to run {what}{target}"
    return f"Run {what}{target}"


def _email(email: EmailPreview, amount: str) -> str:
    visible = listed(list(dict.fromkeys(each.shown for each in (*email.to, *email.cc))), 3)
    blind = f" and, as a blind copy, {listed([each.shown for each in email.bcc], 2)}" if email.bcc else ""
    count = len(email.attachments)
    files = f"{count} attachment{'s' * (count > 1)} and " if count else ""
    subject = f"the subject {_quoted(email.subject)}" if email.subject.strip() else "no subject"
    return f"Email {visible}{blind}{amount}, with {files}{subject}"


def _quoted(text: str) -> str:
    return "“{}”".format(brief(text, 120).replace("”", '"').replace("“", '"'))
