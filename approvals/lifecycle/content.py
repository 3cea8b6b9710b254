"""Reading the bytes of any one revision. The ORM would fetch them as hex, which takes twice the memory."""

from uuid import UUID

from approvals import keys
from approvals.errors import Refusal
from approvals.lifecycle import guards
from approvals.lifecycle.case import Case
from approvals.models import Revision
from approvals.sql import Among, Prepared, Slot


def _column(name: str) -> Prepared:
    return Prepared(lambda: Revision.objects.filter(Among("proposal", "ids"), number=Slot("number")).values_list(name))


_COLUMNS = {name: _column(name) for name in ("manifest", "draft", "payload")}


def read(proposal_id: UUID, number: int, name: str) -> bytes:
    [[value]] = _COLUMNS[name](ids=[proposal_id], number=number)
    return bytes(value)


def with_payload(proposal_id: UUID, number: int) -> Revision | None:
    if revision := Revision.objects.defer("draft", "payload").filter(proposal=proposal_id, number=number).first():
        revision.payload = read(proposal_id, number, "payload")
    return revision


def checked(case: Case, number: int) -> Revision:
    """One of the case's revisions, with a payload that is the one under its digest."""
    if not 1 <= number <= case.revision.number:
        raise Refusal("unknown-revision", f"The proposal has revisions 1 to {case.revision.number}.")
    if case.proposal.erased_at:
        raise Refusal("content-erased", "The content of this proposal has been erased.")
    if refusal := guards.against_trusting(case):
        raise refusal
    revision = with_payload(case.id, number)
    if (
        revision is None
        or keys.sha256(revision.manifest) != revision.digest
        or keys.sha256(revision.payload) != revision.terms.get("payload_sha256")
    ):
        raise guards.tampered()
    return revision
