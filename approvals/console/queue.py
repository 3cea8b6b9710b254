"""The lists of proposals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from approvals.console import listing, showing, viewer
from approvals.console.listing import Listing, Place
from approvals.console.viewer import Viewer
from approvals.errors import Refusal
from approvals.lifecycle import fields
from approvals.models import Status

PAGE = 50


class Filters(forms.Form):
    q = forms.CharField(label="The search", required=False, max_length=300)
    type = forms.CharField(required=False, max_length=fields.LONGEST["type"])
    status = forms.ChoiceField(required=False, choices=Status.choices)
    group = forms.CharField(required=False, max_length=fields.LONGEST["group"])
    after = forms.RegexField(r"\A[0-9]{1,18}\.[0-9a-f]{32}\Z", label="The page", required=False)

    def narrow(self, found: Listing) -> Listing:
        for field in self:
            if field.errors:
                raise Refusal("invalid-field", f"{field.label}: {field.errors[0]}", path=field.name)
        given = self.cleaned_data
        if given["status"]:
            found = found.where(Q(status=given["status"]))
        if given["type"]:
            found = found.of_type(given["type"])
        return found.in_group(given["group"]) if given["group"] else found

    def places(self, found: Listing, limit: int) -> list[Place]:
        narrowed = self.narrow(found)
        value, _, last_id = self.cleaned_data["after"].partition(".")
        after = (int(value), UUID(last_id)) if value else None
        return narrowed.places(limit, after=after, search=self.cleaned_data["q"])


@dataclass(frozen=True)
class Tab:
    name: str
    label: str
    title: str
    find: Callable[[Viewer], Listing]
    when_empty: tuple[str, str]
    counted: bool = False

    @property
    def url_name(self) -> str:
        return f"admin:approvals_proposal_{self.name}"

    def view(self, request: HttpRequest) -> HttpResponse:
        me, filters = viewer.of(request), Filters(request.GET)
        places = filters.places(self.find(me), PAGE + 1)
        cases = showing.cases([proposal_id for _, proposal_id in places[:PAGE]], me.actor)
        given = filters.cleaned_data
        context = {
            "title": self.title,
            "tab": self,
            "viewer": me,
            "cases": cases,
            "filters": given,
            "filtered": any(given.values()),
            "statuses": () if self.counted else Status.choices,
            "next_page": f"{places[PAGE - 1][0]}.{places[PAGE - 1][1].hex}" if len(places) > PAGE else None,
            "selectable": self.name == "changelist" and sum(case.policy.max_batch > 1 for case in cases) > 1,
            "searched_in_part": given["q"] and _is_long(filters.narrow(self.find(me))) and listing.MOST_SEARCHED,
        }
        return render(request, "approvals/queue.html", context)


def _is_long(found: Listing) -> bool:
    return found.count(listing.MOST_SEARCHED) > listing.MOST_SEARCHED


TABS = (
    Tab(
        "changelist",
        "Waiting",
        "Waiting for me",
        listing.waiting,
        ("Nothing is waiting for you", "New requests that your roles cover appear here, the most urgent first."),
        counted=True,
    ),
    Tab(
        "attention",
        "Attention",
        "Needs attention",
        listing.attention,
        ("Nothing needs attention", "An action appears here when it is blocked, fails, or its outcome is in doubt."),
        counted=True,
    ),
    Tab(
        "mine",
        "My requests",
        "My requests",
        listing.mine,
        ("You have no requests", "What you propose, or an agent proposes in your name, appears here."),
    ),
    Tab(
        "all",
        "All",
        "All proposals",
        listing.everything,
        ("No proposals yet", "Every proposal that your roles cover appears here, the newest first."),
    ),
)


def tabs(request: HttpRequest) -> list[dict[str, Any]]:
    me = viewer.of(request)
    counts = {tab: tab.find(me).count() if tab.counted else 0 for tab in TABS}
    most = listing.MOST_COUNTED
    return [{"tab": tab, "count": f"{most}+" if count > most else count} for tab, count in counts.items()]
