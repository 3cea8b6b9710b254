"""Prometheus metrics, read from the database at each scrape, so that every process on every host gives the same answer.

No query reads more than `LIMIT` rows, however many are stored.
"""

import hmac
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from approvals import clock, health
from approvals.audit import status as log
from approvals.models import Attention, AuditEvent, Proposal, Status
from approvals.models.proposals import FINISHED

LIMIT = 10_000
RECENT = timedelta(minutes=5)

_DECISIONS = ("approval.approved", "approval.rejected", "approval.changes_requested")
_DECISIONS_SAMPLED = 500


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"exactsend_{name}", meaning, value=value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"exactsend_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _seconds(milliseconds: int | None) -> float:
    """What has never happened is infinitely old, so that an alert on its age fires."""
    return math.inf if milliseconds is None else milliseconds / 1000


def _newest(proposals: QuerySet[Proposal], field: str) -> QuerySet[Proposal, Any]:
    # The order makes the database walk an index, and stop at the limit.
    return proposals.order_by("-created_at").values_list(field, flat=True)[:LIMIT]


def _backlog(now: int) -> Iterator[Metric]:
    unfinished = [status for status in Status.values if status not in (*FINISHED, Status.VERIFICATION_FAILED)]
    counts = {status: _newest(Proposal.objects.filter(status=status), "created_at").count() for status in unfinished}
    yield _gauges("proposals", "Unfinished proposals.", "status", counts)

    reasons = Counter(_newest(Proposal.objects.filter(attention__gt=""), "attention"))
    counts = {reason: reasons[reason] for reason in Attention.values}
    yield _gauges("needs_attention", "Proposals that a person should look at.", "reason", counts)

    pending = Proposal.objects.filter(status=Status.PENDING).order_by("created_at")
    since = pending.values_list("created_at", flat=True).first()
    yield _gauge("pending_age_seconds", "Age of the oldest undecided proposal.", _seconds(now - since if since else 0))
    yield _gauge("queue_age_seconds", "How long due work has waited.", _seconds(health.queue_age(now)))


def _recent(now: int) -> Iterator[Metric]:
    newest = AuditEvent.objects.order_by("-id").values_list("name", "subject", "at")[:LIMIT]
    events = [(name, subject, at) for name, subject, at in newest if at >= now - clock.ms(RECENT)]
    counts = Counter(name for name, _, _ in events if name.startswith(("approval.", "execution.")))
    yield _gauges("recent_events", "Requests, decisions and outcomes of the last five minutes.", "name", counts)

    decisions = [(subject, at) for name, subject, at in events if name in _DECISIONS][:_DECISIONS_SAMPLED]
    proposals = Proposal.objects.filter(id__in={subject for subject, _ in decisions}, direct=False)
    asked = {str(proposal_id): at for proposal_id, at in proposals.values_list("id", "created_at")}
    waits = sorted(at - asked[subject] for subject, at in decisions if subject in asked)
    # Prometheus keeps the label `quantile` for summaries, and this is a gauge.
    ranks = {str(p): _seconds(waits[math.ceil(p * len(waits) / 100) - 1]) for p in (50, 90, 100) if waits}
    yield _gauges("time_to_decision_seconds", "From request to a person's decision, lately.", "percentile", ranks)


def _background(now: int) -> Iterator[Metric]:
    yield _gauge("sweep_lag_seconds", "Time since a worker last ran the sweep.", _seconds(health.sweep_lag(now)))
    state = log.current()
    age = None if state.checkpoint_at is None else now - state.checkpoint_at
    yield _gauge("checkpoint_age_seconds", "Time since the newest checkpoint was signed.", _seconds(age))
    yield _gauge("checkpoint_lag_seconds", "How long an event has waited for a checkpoint.", _seconds(log.lag()))
    yield _gauge("audit_alarm", "1 while the audit log does not verify, or sending is halted.", bool(state.alarm))
    yield _gauge("sending_halted", "1 while this host has found a restore, or cannot rule one out.", state.halted)


class Metrics(Collector):
    def collect(self) -> Iterator[Metric]:
        now = clock.now()
        yield from _backlog(now)
        yield from _recent(now)
        yield from _background(now)


@never_cache
def view(request: HttpRequest) -> HttpResponse:
    token = getattr(settings, "EXACTSEND_METRICS_TOKEN", "")
    if not token:
        return health.plain("Set EXACTSEND_METRICS_TOKEN to turn metrics on.", 404)
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), token.encode()):
        refusal = health.plain("Send the metrics token as Authorization: Bearer TOKEN.", 401)
        refusal["WWW-Authenticate"] = "Bearer"
        return refusal
    return HttpResponse(generate_latest(Metrics()), content_type=CONTENT_TYPE_PLAIN_0_0_4)
