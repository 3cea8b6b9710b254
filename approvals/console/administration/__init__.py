"""The pages on which administrators govern action types and services. Auditors may read them."""

from approvals.console.administration import pages, services, types
from approvals.models import ActionType, Service

pages.register(
    ActionType, "Action types", {"changelist": ("", types.every_type), "change": ("<name>/change/", types.one_type)}
)
pages.register(
    Service,
    "Services",
    {"changelist": ("", services.every_service), "change": ("<int:service_id>/change/", services.one_service)},
)
