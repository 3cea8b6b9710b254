"""The review page and the decision that it posts."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render

from approvals.console import frame
from approvals.errors import Refusal
from approvals.lifecycle import access, decide
from approvals.models import Decision


def review(request: HttpRequest, proposal_id: UUID) -> HttpResponse:
    actor, refusal = frame.actor(request), None
    if request.method == "POST":
        try:
            if (decision := request.POST.get("decision")) not in Decision.values:
                raise Refusal("invalid-field", "Choose approve, reject or request changes.", path="decision")
            ballot = decide.Ballot(proposal_id, request.POST.get("digest", ""), request.POST.get("assertion") or None)
            decide.decide(ballot, Decision(decision), actor=actor, comment=request.POST.get("comment", ""))
            return HttpResponseRedirect(request.path)
        except Refusal as error:
            if error.code == "role-not-allowed":
                raise
            refusal = error
    case = access.get(proposal_id, actor)
    context = {"case": case, "title": case.type.name, "text": bytes(case.revision.payload).decode(errors="replace")}
    return frame.refused(request, refusal, "approvals/review.html", context)


def queue(request: HttpRequest) -> HttpResponse:
    rows = access.proposals_of(frame.actor(request)).filter(status="pending").order_by("closes_at")[:50]
    return render(request, "approvals/queue.html", {"title": "Waiting for me", "rows": rows})
