"""Where the browser asks what a passkey should sign. It changes nothing."""

from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_POST

from approvals import passkeys, registry
from approvals.console import frame
from approvals.errors import Refusal
from approvals.models import Decision


@require_POST
def challenge(request: HttpRequest) -> JsonResponse:
    decision, digests = request.POST.get("decision", ""), request.POST.getlist("digest")
    try:
        if decision not in Decision.values or not 0 < len(digests) <= registry.MAX_BATCH:
            raise Refusal("invalid-field", f"Choose a decision, and from 1 to {registry.MAX_BATCH} proposals.")
        return JsonResponse(passkeys.request(decision, digests, frame.actor(request)))
    except Refusal as refusal:
        return JsonResponse({"code": refusal.code, "detail": refusal.message}, status=refusal.status)
