"""The auditor's pages: every event, newest first, and the export."""

from collections.abc import Iterable
from itertools import chain
from typing import Any
from uuid import UUID

import msgspec
from django.contrib import admin
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.urls import URLPattern, path
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from approvals import keys
from approvals.audit import export, signing, status, typed
from approvals.audit.roles import is_auditor
from approvals.audit.verifier.cli import printable
from approvals.console import frame, zones
from approvals.errors import Refusal
from approvals.models import ActionType, AuditEvent

PAGE = 50


def _admit(request: HttpRequest) -> None:
    if not is_auditor(request.user):
        raise Refusal("role-not-allowed", "The audit log is for people with the auditor role.")


@require_safe
def events(request: HttpRequest) -> HttpResponse:
    _admit(request)
    before, subject = request.GET.get("before", ""), _subject(request.GET.get("subject", ""))
    rows = AuditEvent.objects.filter(subject=subject) if subject else AuditEvent.objects.all()
    if before.isdecimal() and len(before) < 19:
        rows = rows.filter(id__lt=int(before))
    page = list(rows.order_by("-id")[: PAGE + 1])
    context = {
        "title": "Audit log",
        "events": [_shown(event) for event in page[:PAGE]],
        "older": page[PAGE - 1].id if len(page) > PAGE else None,
        "subject": subject,
        "log": status.current(),
        "public_keys": signing.public_keys(),
        "types": ActionType.objects.values_list("name", flat=True),
        "formats": export.FORMATS,
    }
    return render(request, "approvals/audit/events.html", context)


@require_safe
def download(request: HttpRequest) -> StreamingHttpResponse:
    _admit(request)
    asked = request.GET
    if (suffix := asked.get("format", "csv").lower()) not in export.FORMATS:
        raise Refusal("invalid-field", f"The format must be one of: {', '.join(export.FORMATS)}.", path="format")
    period = typed.Period(typed.day(asked.get("from", "")), typed.day(asked.get("to", "")), zones.of(request))
    chunks: Iterable[str] = export.FORMATS[suffix].write(export.lines(period, typed.type_names(asked.getlist("type"))))
    if suffix == "csv":
        chunks = chain("\ufeff", chunks)  # Without it, Excel misreads UTF-8.
    name = f"exactsend-{period.first or 'start'}-to-{period.last or 'today'}.{suffix}"
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return StreamingHttpResponse(chunks, content_type=export.FORMATS[suffix].content_type, headers=headers)


def _proposal_id(subject: str) -> UUID | None:
    try:
        return UUID(subject)
    except ValueError:
        return None


def _subject(given: str) -> str:
    return str(_proposal_id(given.strip()) or printable(given.strip()))


def _shown(event: AuditEvent) -> dict[str, Any]:
    authentic = keys.is_authentic("event", event.body, event.mac)
    # What the MAC covers, and not the columns beside it.
    facts: dict[str, Any] = event.content if authentic else {"at": None, "name": event.name, "subject": event.subject}
    body = msgspec.json.format(event.body) if authentic else event.body
    record = "\n".join(map(printable, body.decode(errors="replace").split("\n")))
    return {
        **facts,
        "id": event.id,
        "authentic": authentic,
        "proposal": _proposal_id(facts["subject"]),
        "record": record,
    }


@admin.register(AuditEvent)
class AuditEventAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """None of the admin's own views is routed, so nothing here can change an event."""

    def get_urls(self) -> list[URLPattern]:
        return [
            path("", frame.page(events, self.admin_site), name="approvals_auditevent_changelist"),
            path("export/", frame.page(download, self.admin_site), name="approvals_auditevent_export"),
        ]

    def has_module_permission(self, request: HttpRequest) -> bool:
        return is_auditor(request.user)

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {"view": True}


frame.add_to_menu("Audit log", "admin:approvals_auditevent_changelist", when=lambda request: is_auditor(request.user))
