"""Whether approved work is moving. Each question is one indexed query."""

from datetime import timedelta

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache

from approvals import clock
from approvals.models import Heartbeat, Proposal

# The sweep runs every second, so this many misses are no accident.
SWEEP_SILENCE = timedelta(seconds=15)
OVERDUE = timedelta(seconds=60)


def sweep_lag(now: int) -> int | None:
    """Milliseconds since beat, the broker and a worker last got a sweep done, or `None` if they never have."""
    at = Heartbeat.objects.filter(name="sweep").values_list("at", flat=True).first()
    return None if at is None else max(0, now - at)


def queue_age(now: int) -> int:
    """Milliseconds for which the oldest due work has waited for a worker, or for its turn under a cap."""
    waiting = Proposal.objects.filter(due_at__lte=now, leased_until__lte=now)
    due_at = waiting.order_by("due_at").values_list("due_at", flat=True).first()
    return 0 if due_at is None else now - due_at


def _silence(now: int) -> str | None:
    lag = sweep_lag(now)
    if lag is None:
        return "No worker has reported yet."
    if lag > clock.ms(SWEEP_SILENCE):
        return f"No worker has reported for {lag // 1000:,} seconds: the worker, beat or the broker is down."
    return None


def stalled() -> str | None:
    """A sentence for the console when approved work is not moving."""
    now = clock.now()
    if silence := _silence(now):
        return f"Approved actions may not be going out. {silence}"
    if (age := queue_age(now)) > clock.ms(OVERDUE):
        return f"Approved actions are going out late. The oldest has waited {age // 1000:,} seconds."
    return None


def plain(message: str, status: int = 200) -> HttpResponse:
    return HttpResponse(f"{message}\n", status=status, content_type="text/plain; charset=utf-8")


@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    """This process serves. It asks nothing of the database, since a restart would not mend that."""
    return plain("ok")


@never_cache
def readyz(request: HttpRequest) -> HttpResponse:
    """The database answers, and beat, the broker and a worker are alive."""
    try:
        problem = _silence(clock.now())
    except DatabaseError:
        problem = "The database does not answer."
    return plain(problem, 503) if problem else plain("ok")
