"""The record of a proposal: each revision's page, bytes and attachments, and the receipt."""

from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.utils.http import content_disposition_header

from approvals.audit import receipts
from approvals.console import frame, review, showing, standing, stream
from approvals.inspection import mail, marks, previews
from approvals.lifecycle import access, content
from approvals.lifecycle.case import Case
from approvals.models import Revision


def page(request: HttpRequest, proposal_id: UUID, number: int) -> HttpResponseBase:
    case, revision = _load(request, proposal_id, number)
    context = {
        "title": f"Revision {number} of {case.revision.number}",
        "case": case,
        "revision": revision,
        "preview": previews.of_revision(revision),
        "envelope": previews.envelope_fields(revision.terms["envelope"]),
        "diff": review.changes(revision),
        "votes": [vote for vote in standing.votes(case) if vote.row.revision == number],
    }
    return stream.page(request, None, "approvals/revision.html", context)


def payload(request: HttpRequest, proposal_id: UUID, number: int) -> HttpResponse:
    _, revision = _load(request, proposal_id, number)
    return download(revision.payload, f"{proposal_id}-{number}.bin")


def attachment(request: HttpRequest, proposal_id: UUID, number: int, index: int) -> HttpResponse:
    _, revision = _load(request, proposal_id, number)
    is_email = revision.terms["envelope"].get("kind") == "email"
    if not (found := is_email and mail.attachment(bytes(revision.payload), index)):
        raise Http404
    return download(found[1], marks.plain(found[0].filename).replace("\n", " "))


def receipt(request: HttpRequest, proposal_id: UUID) -> HttpResponse:
    access.get(proposal_id, frame.actor(request))
    return download(receipts.build(proposal_id), f"receipt-{proposal_id}.json")


def download(data: bytes | memoryview, filename: str) -> HttpResponse:
    """Never under the content's own media type: a browser must not render what a proposer wrote."""
    headers = {
        "Content-Disposition": content_disposition_header(True, filename),
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "X-Content-Type-Options": "nosniff",
    }
    return HttpResponse(data, "application/octet-stream", headers=headers)


def _load(request: HttpRequest, proposal_id: UUID, number: int) -> tuple[Case, Revision]:
    case = showing.case(proposal_id, frame.actor(request))
    return case, content.checked(case, number)
