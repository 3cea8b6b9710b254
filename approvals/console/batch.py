"""Several proposals on one page, and one click for them all. Each vote binds its own digest."""

from collections import Counter
from collections.abc import Sequence
from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import reverse

from approvals import passkeys
from approvals.actors import Actor
from approvals.console import frame, listing, offers, review, showing, stream, viewer
from approvals.console.queue import Filters
from approvals.errors import Refusal
from approvals.inspection import previews
from approvals.inspection import review as inspection
from approvals.lifecycle import decide
from approvals.lifecycle.case import Case
from approvals.registry import MAX_BATCH

MOST_BYTES = 10_000_000
"""Nothing is approved unseen, so a batch holds no more content than one page can show."""

LeftOut = tuple[Case, str]


def batch(request: HttpRequest) -> HttpResponseBase:
    if request.method == "POST":
        return _decide(request)
    me = viewer.of(request)
    if ticked := request.GET.getlist("id"):
        ids = [_id(each) for each in ticked]
    elif "ticked" in request.GET:
        raise Refusal("invalid-field", "Tick the requests that you want to review together.", path="id")
    else:
        ids = [each for _, each in Filters(request.GET).places(listing.waiting(me), MAX_BATCH + 1)]
    items, left_out, later = _choose(showing.cases(ids[: MAX_BATCH + 1], me.actor), me.actor)
    seen = inspection.of_many(items)
    left_out += [(case, "What is stored is not what was proposed.") for case in items if not seen[case.id].trusted]
    items = [case for case in items if seen[case.id].trusted]
    totals: Counter[str] = Counter()
    for row in (case.proposal for case in items if case.proposal.amount is not None):
        totals[row.currency] += row.amount or 0
    context = {
        "title": "Review together",
        "items": [(case, seen[case.id], previews.envelope_fields(case.envelope)) for case in items],
        "totals": sorted(totals.items()),
        "warned": sum(any(warning.serious for warning in seen[case.id].warnings) for case in items),
        "final": sum(not case.rules["reversible"] for case in items),
        "needs_passkey": any(case.rules["require_passkey"] for case in items),
        "left_out": left_out,
        "later": later,
    }
    return stream.page(request, None, "approvals/batch.html", context)


def _choose(cases: Sequence[Case], actor: Actor) -> tuple[list[Case], list[LeftOut], bool]:
    """As many as one click may approve, those that it may not, and whether some must wait for another batch."""
    items: list[Case] = []
    left_out: list[LeftOut] = []
    most, room, later = MAX_BATCH, MOST_BYTES, False
    for case in cases:
        if why := _against_batching(case, actor):
            left_out.append((case, why))
        elif len(items) >= min(most, case.policy.max_batch) or case.revision.payload_size > room:
            later = True
        else:
            items.append(case)
            most, room = min(most, case.policy.max_batch), room - case.revision.payload_size
    return items, left_out, later


def _against_batching(case: Case, actor: Actor) -> str:
    if refusal := offers.against_approving(case, actor):
        return refusal.message
    if case.policy.max_batch == 1:
        return "This type is approved one at a time."
    return "It is too large to show with others." if case.revision.payload_size > MOST_BYTES else ""


def _decide(request: HttpRequest) -> HttpResponse:
    # One field for each item keeps 500 of them within Django's default limit of 1,000 fields.
    pairs = [each.partition(":") for each in dict.fromkeys(request.POST.getlist("ballot"))]
    assertion = passkeys.Assertion(request.POST.get("assertion", ""))
    if not (ballots := [decide.Ballot(_id(proposal_id), digest, assertion) for proposal_id, _, digest in pairs]):
        raise Refusal("invalid-field", "Nothing was ticked, so nothing was decided.", path="ballot")
    actor, decision = frame.actor(request), review.decision(request)
    results = decide.decide_many(ballots, decision, actor=actor, comment=request.POST.get("comment", ""))
    refused = {
        ballot.proposal_id: result
        for ballot, result in zip(ballots, results, strict=True)
        if isinstance(result, Refusal)
    }
    recorded = [result.recorded for result in results if not isinstance(result, Refusal)]
    summary = f"Decision recorded for {sum(recorded)} of {len(ballots)}."
    if unchanged := recorded.count(False):
        summary += f" {unchanged} had been decided already."
    if not refused:
        return frame.done(reverse("admin:approvals_proposal_changelist"), summary)
    known = {case.id: case for case in showing.cases(list(refused), actor)}
    context = {"title": summary, "refused": [(each, known.get(each), why) for each, why in refused.items()]}
    response = frame.refused(request, None, "approvals/left_out.html", context)
    response.status_code = 200 if recorded else next(iter(refused.values())).status
    return response


def _id(text: str) -> UUID:
    try:
        return UUID(text)
    except ValueError:
        raise Refusal("invalid-field", "One of the items is not a proposal's id.", path="id") from None
