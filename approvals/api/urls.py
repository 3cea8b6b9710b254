from django.urls import path, re_path

from approvals.api import reference, views

app_name = "exactsend-api"

urlpatterns = [
    path("proposals/", views.Proposals.as_view(), name="proposals"),
    path("proposals/bulk/", views.BulkProposals.as_view(), name="bulk"),
    path("proposals/<id>/", views.Proposal.as_view(), name="proposal"),
    path("proposals/<id>/revisions/", views.Revisions.as_view(), name="revisions"),
    path("proposals/<id>/revisions/<number>/payload/", views.Payload.as_view(), name="payload"),
    path("proposals/<id>/cancel/", views.Cancel.as_view(), name="cancel"),
    path("proposals/<id>/execute/", views.Execute.as_view(), name="execute"),
    path("proposals/<id>/reconcile/", views.Reconcile.as_view(), name="reconcile"),
    path("proposals/<id>/events/", views.Events.as_view(), name="events"),
    path("proposals/<id>/receipt/", views.Receipt.as_view(), name="receipt"),
    path("action-types/", views.ActionTypes.as_view(), name="action-types"),
    path("schema/", reference.OpenApi.as_view(), name="schema"),
    path("docs/", reference.Reference.as_view(), name="reference"),
    re_path("", views.Elsewhere.as_view()),
]
