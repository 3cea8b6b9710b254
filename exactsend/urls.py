from django.contrib import admin
from django.http import HttpResponse
from django.urls import include, path
from django.views.generic import RedirectView

urlpatterns = [
    path("api/v1/", include("approvals.api.urls")),
    path("", include("exactsend.signin.urls")),
    path("admin/", admin.site.urls),
    path("healthz", lambda request: HttpResponse("ok\n", content_type="text/plain")),
    path("", RedirectView.as_view(pattern_name="admin:index")),
]
