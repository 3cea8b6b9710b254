"""The console's place in the admin. None of the admin's own add, change, delete or bulk views is routed."""

from django.contrib import admin
from django.http import HttpRequest
from django.urls import URLPattern, path

from approvals.console import batch, editing, frame, queue, review, revisions, settling, signing, zones
from approvals.models import Proposal

_ONE = "<uuid:proposal_id>"
_REVISION = f"{_ONE}/revisions/<int:number>"
ROUTES: dict[str, tuple[str, frame.View]] = {
    "change": (f"{_ONE}/change/", review.review),
    **{tab.name: ("" if tab.name == "changelist" else f"{tab.name}/", tab.view) for tab in queue.TABS},
    "batch": ("batch/", batch.batch),
    "challenge": ("challenge/", signing.challenge),
    "zone": ("zone/", zones.choose),
    "progress": (f"{_ONE}/progress/", review.progress),
    "edit": (f"{_ONE}/edit/", editing.edit),
    "again": (f"{_ONE}/again/", editing.start_again),
    "cancel": (f"{_ONE}/cancel/", settling.cancel),
    "check": (f"{_ONE}/check/", settling.check_again),
    "resolve": (f"{_ONE}/resolve/", settling.record_finding),
    "dismiss": (f"{_ONE}/dismiss/", settling.dismiss),
    "receipt": (f"{_ONE}/receipt/", revisions.receipt),
    "revision": (f"{_REVISION}/", revisions.page),
    "payload": (f"{_REVISION}/payload/", revisions.payload),
    "attachment": (f"{_REVISION}/attachments/<int:index>/", revisions.attachment),
}


@admin.register(Proposal)
class ProposalAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    def get_urls(self) -> list[URLPattern]:
        return [
            path(route, frame.page(view, self.admin_site), name=f"approvals_proposal_{name}")
            for name, (route, view) in ROUTES.items()
        ]

    def has_module_permission(self, request: HttpRequest) -> bool:
        """Roles decide what each person sees, so nobody needs a model permission."""
        return True

    def has_view_permission(self, request: HttpRequest, obj: Proposal | None = None) -> bool:
        return obj is None

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Proposal | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Proposal | None = None) -> bool:
        return False
