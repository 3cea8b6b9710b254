from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from approvals import health, metrics
from approvals.console import frame

handler500 = frame.server_error
queue = RedirectView.as_view(pattern_name="admin:approvals_proposal_changelist")

urlpatterns = [
    path("api/v1/", include("approvals.api.urls")),
    path("", include("exactsend.signin.urls")),
    path("admin/", queue),
    path("admin/approvals/", queue),
    path("admin/", admin.site.urls),
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("metrics", metrics.view),
    path("", queue),
]
