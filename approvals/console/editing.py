"""Pages that write a new revision, or a new proposal from one that ended."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse

from approvals import links
from approvals.clock import ms
from approvals.console import frame, offers, showing, zones
from approvals.console.forms import DraftForm, WindowForm
from approvals.errors import Refusal
from approvals.inspection import history, previews
from approvals.lifecycle import access, guards, resolve, revise, store
from approvals.lifecycle.case import Case

_MEND = Refusal("invalid-field", "Nothing was saved. Mend the fields that are marked below.")


def edit(request: HttpRequest, proposal_id: UUID) -> HttpResponse:
    actor, posted = frame.actor(request), request.POST if request.method == "POST" else None
    case = showing.case(proposal_id, actor)
    if refusal := offers.against_editing(case, actor):
        raise refusal
    store.fetch_content([case])
    if not case.content_intact:
        raise guards.tampered()
    draft = DraftForm(posted, case, as_json=request.GET.get("as") == "json")
    window = WindowForm(posted, case.revision.terms["window"], zones.of(request))
    # What was typed stays tied to the revision that it was typed over.
    digest = posted.get("digest", "") if posted else case.revision.digest
    if posted is not None:
        refusal = _MEND
        if draft.is_valid() and window.is_valid():
            try:
                changes = {**draft.changes(), "window": window.window()}
                revised = revise.revise(proposal_id, changes, actor=actor, seen_digest=digest)
                return frame.done(links.review_path(proposal_id), _saved(revised, to_approve="approve" in posted))
            except Refusal as error:
                draft.blame(refusal := error)
    context = {
        "title": f"Edit revision {case.revision.number}",
        "case": case,
        "digest": digest,
        "draft": draft,
        "window": window,
        "may_approve": _may_approve_own_edit(case, request),
    }
    return frame.refused(request, refusal, "approvals/edit.html", context)


def _may_approve_own_edit(case: Case, request: HttpRequest) -> bool:
    actor = frame.actor(request)
    return case.rules["editor_may_approve"] and not (
        access.against_deciding(case, actor) or access.against_approving(case, actor)
    )


def _saved(revised: revise.Revised, *, to_approve: bool) -> str:
    if not revised.changed:
        return "Nothing was changed, so there is no new revision."
    saved = f"Revision {revised.case.revision.number} is saved"
    return f"{saved}, and not yet approved. Check the new bytes, then approve them." if to_approve else f"{saved}."


def start_again(request: HttpRequest, proposal_id: UUID) -> HttpResponse:
    actor, posted = frame.actor(request), request.POST if request.method == "POST" else None
    case = showing.case(proposal_id, actor)
    if case.successor_id:
        return frame.done(links.review_path(case.successor_id), "It was already started again, as this proposal.")
    if refusal := access.against_deciding(case, actor) or resolve.against_starting_again(case):
        raise refusal
    opens = case.now - case.now % 1000
    width = min(case.not_after - case.not_before, ms(case.defined.max_window))
    window = WindowForm(posted, {"not_before": opens, "not_after": opens + width}, zones.of(request))
    if posted is not None:
        refusal = _MEND
        if window.is_valid():
            try:
                successor = resolve.start_again(proposal_id, window.window(), actor=actor)
                return frame.done(
                    links.review_path(successor.id), "This is the new proposal. Somebody else must approve it."
                )
            except Refusal as error:
                refusal = error
    twins = history.duplicates({case: previews.of_revision(case.revision)}, anew=True)
    context = {
        "title": "Start again",
        "case": case,
        "window": window,
        "warnings": [finding for _, finding in twins],
        "others_could_approve": resolve.others_could_approve(case, actor),
    }
    return frame.refused(request, refusal, "approvals/again.html", context)
