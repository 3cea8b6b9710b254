"""The console's place in the admin. None of the admin's own add, change, delete or bulk views is routed."""

from django.contrib import admin
from django.http import HttpRequest
from django.urls import URLPattern, path

from approvals.console import frame, review, zones
from approvals.models import Proposal

ROUTES: dict[str, tuple[str, frame.View]] = {
    "changelist": ("", review.queue),
    "change": ("<uuid:proposal_id>/change/", review.review),
    "zone": ("zone/", zones.choose),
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
