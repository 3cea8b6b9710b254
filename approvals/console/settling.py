"""What a person does about a proposal other than voting on it or editing it."""

from collections.abc import Callable
from functools import wraps
from uuid import UUID

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_POST

from approvals import links
from approvals.actors import Actor
from approvals.console import frame, review, showing
from approvals.errors import Refusal
from approvals.lifecycle import access, advance, resolve
from approvals.lifecycle import cancel as canceling
from approvals.models import Status


def _step(act: Callable[[HttpRequest, UUID, Actor], str]) -> frame.View:
    """A POST that ends on the review page, with the notice that `act` returns or with its refusal."""

    @require_POST
    @wraps(act)
    def view(request: HttpRequest, proposal_id: UUID) -> HttpResponseBase:
        try:
            return frame.done(links.review_path(proposal_id), act(request, proposal_id, frame.actor(request)))
        except Refusal as refusal:
            return review.page(request, proposal_id, refusal)

    return view


@_step
def check_again(request: HttpRequest, proposal_id: UUID, actor: Actor) -> str:
    if refusal := access.against_deciding(access.get(proposal_id, actor), actor):
        raise refusal
    advance.reconcile_now(proposal_id, actor=actor)
    return "Checked again. Nothing was sent."


@_step
def record_finding(request: HttpRequest, proposal_id: UUID, actor: Actor) -> str:
    if (found := request.POST.get("found")) not in (Status.EXECUTED, Status.FAILED):
        raise Refusal("invalid-field", "Say whether it happened or not.", path="found")
    resolve.resolve(proposal_id, Status(found), actor=actor, reason=request.POST.get("reason", ""))
    return "Your finding is recorded. Nothing was sent."


@_step
def dismiss(request: HttpRequest, proposal_id: UUID, actor: Actor) -> str:
    if resolve.dismiss(proposal_id, actor=actor).proposal.attention:
        raise Refusal("not-resolvable", "It is still open, so it stays on the list until it is settled.")
    return "It no longer needs attention."


@_step
def _cancel(request: HttpRequest, proposal_id: UUID, actor: Actor) -> str:
    canceling.cancel(proposal_id, actor=actor, comment=request.POST.get("comment", ""))
    return "The request is canceled. Nothing was sent."


def cancel(request: HttpRequest, proposal_id: UUID) -> HttpResponseBase:
    if request.method == "POST":
        return _cancel(request, proposal_id)
    case = showing.case(proposal_id, frame.actor(request))
    return render(request, "approvals/cancel.html", {"title": "Cancel this request?", "case": case})
