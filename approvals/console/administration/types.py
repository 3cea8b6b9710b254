"""Tightening and pausing action types."""

from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render

from approvals import registry
from approvals.console import frame
from approvals.console.administration import pages
from approvals.errors import Refusal
from approvals.lifecycle import fields, govern, policy
from approvals.models import ActionType

_UNITS = {"seconds": 1000, "minutes": 60_000, "hours": 3_600_000, "days": 86_400_000}
_FORM_FIELDS = ("csrfmiddlewaretoken", "do", "ttl_unit", *govern.OVERRIDES)


def every_type(request: HttpRequest) -> HttpResponse:
    rows = [_facts(row) for row in ActionType.objects.all()]
    return render(request, "approvals/administration/types.html", {"title": "Action types", "rows": rows})


def one_type(request: HttpRequest, name: str) -> HttpResponse:
    row, refusal = get_object_or_404(ActionType, name=fields.printable(name)), None
    if request.method == "POST":
        try:
            messages.success(request, _change(request, row))
            return redirect(request.path)
        except Refusal as error:
            refusal = error
    typed = request.POST if refusal else None
    chosen = typed.getlist("approver_roles") if typed else policy.stored(row).approver_roles
    context = {
        "title": row.name,
        "typed": typed or _as_typed(row.overrides),
        "roles": [(role, role in chosen) for role in row.definition["approver_roles"]],
        "units": _UNITS,
        "history": pages.history(f"type:{row.name}"),
    }
    return frame.refused(request, refusal, "approvals/administration/type.html", context | _facts(row))


def _facts(row: ActionType) -> dict[str, Any]:
    return {"type": row, "policy": policy.in_force(row).as_json(), "is_defined": registry.find(row.name) is not None}


def _change(request: HttpRequest, row: ActionType) -> str:
    actor = frame.actor(request)
    match request.POST.get("do"):
        case "pause":
            govern.pause(row.name, paused=True, actor=actor)
            return "Paused. Nothing of this type is sent until it is resumed."
        case "resume":
            govern.pause(row.name, paused=False, actor=actor)
            return "Resumed."
        case "tighten":
            govern.override(row.name, _overrides(request.POST, row), actor=actor)
            return "Saved. It binds approvals already given, too."
        case "lift":
            govern.override(row.name, {}, actor=actor)
            return "The type is back to its definition. No approval already given lasts longer for it."
    raise pages.no_such_change()


def _overrides(typed: QueryDict, row: ActionType) -> dict[str, Any]:
    """Only parses. What cannot be parsed is passed on as it is, for `govern` to refuse with its own code."""
    overrides: dict[str, Any] = {name: typed[name] for name in typed if name not in _FORM_FIELDS}
    if ttl := typed.get("ttl", "").strip():
        try:
            overrides["ttl"] = timedelta(milliseconds=float(ttl) * _UNITS[typed.get("ttl_unit", "minutes")])
        except (KeyError, OverflowError, ValueError):
            overrides["ttl"] = ttl
    if most := typed.get("max_batch", "").strip():
        overrides["max_batch"] = int(most) if most.isdecimal() and len(most) < 10 else most
    if {*(roles := typed.getlist("approver_roles"))} != {*row.definition["approver_roles"]}:
        overrides["approver_roles"] = roles
    return overrides


def _as_typed(overrides: dict[str, Any]) -> dict[str, Any]:
    ttl = overrides.get("ttl")
    unit = next((unit for unit in reversed(_UNITS) if ttl % _UNITS[unit] == 0), "seconds") if ttl else "minutes"
    return {
        "ttl": f"{ttl / _UNITS[unit]:.12g}" if ttl else "",
        "ttl_unit": unit,
        "max_batch": overrides.get("max_batch", ""),
    }
