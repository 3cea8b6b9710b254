from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

admin.site.site_header = admin.site.site_title = "Billing"

urlpatterns = [
    path("admin/", admin.site.urls),
    path("api/v1/", include("approvals.api.urls")),
    path("", RedirectView.as_view(pattern_name="admin:index")),
]
