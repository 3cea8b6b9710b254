from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from approvals import health, metrics

urlpatterns = [
    path("api/v1/", include("approvals.api.urls")),
    path("", include("exactsend.signin.urls")),
    path("admin/", admin.site.urls),
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("metrics", metrics.view),
    path("", RedirectView.as_view(pattern_name="admin:index")),
]
