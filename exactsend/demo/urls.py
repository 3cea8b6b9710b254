"""The ordinary URLs, and a page of what the receivers got."""

from collections import Counter

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from approvals import clock
from approvals.console import frame
from approvals.lifecycle import store
from approvals.models import Execution
from exactsend import urls
from exactsend.demo import receivers

SHOWN = 50
SHOWN_BYTES = 20_000


def arrivals(request: HttpRequest) -> HttpResponse:
    arrived = receivers.newest(SHOWN)
    times = Counter(arrival.key for arrival in arrived)
    cases = store.load(list(Execution.objects.filter(key__in=times).values_list("proposal_id", flat=True)))
    by_key = {case.execution.key: case for case in cases.values() if case.execution}
    rows = [
        {
            "arrival": arrival,
            "at": clock.to_datetime(arrival.at),
            "text": arrival.body[:SHOWN_BYTES].decode(errors="replace"),
            "times": times[arrival.key],
            "case": by_key.get(arrival.key),
        }
        for arrival in arrived
    ]
    context = {"title": "Arrivals", "rows": rows, "shown_bytes": SHOWN_BYTES}
    return render(request, "demo/arrivals.html", context)


handler500 = urls.handler500
urlpatterns = [path("arrivals/", frame.page(arrivals), name="arrivals"), *urls.urlpatterns]
