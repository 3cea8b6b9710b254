"""Where a proposal stands: its votes, its open seats and its two clocks. Pure functions of a loaded case."""

from collections import Counter
from dataclasses import dataclass

from django.template.defaultfilters import pluralize

from approvals.lifecycle import tally
from approvals.lifecycle.case import Case
from approvals.models import Approval, Decision, Status
from approvals.models.proposals import UNSENT

_THINNEST = 3.0
_SOON = 15 * 60_000
_TONES = {
    **dict.fromkeys((Status.PENDING, Status.DISPATCHING, Status.VERIFYING), "info"),
    **dict.fromkeys((Status.APPROVED, Status.EXECUTED), "good"),
    **dict.fromkeys((Status.CHANGES_REQUESTED, Status.OUTCOME_UNKNOWN), "warn"),
    **dict.fromkeys((Status.FAILED, Status.VERIFICATION_FAILED), "bad"),
}


@dataclass(frozen=True)
class Vote:
    row: Approval
    state: str
    tone: str = "plain"
    lapses_at: int | None = None


@dataclass(frozen=True)
class Bar:
    """`left` and `width` are percentages, as text so that no locale writes them with a comma."""

    label: str
    kind: str
    left: str
    width: str


@dataclass(frozen=True)
class Timeline:
    now: str
    bars: list[Bar]


def status_words(case: Case) -> str:
    """What calls for attention comes before the status, so that a contradicted send never reads as a success."""
    return case.proposal.get_attention_display() or case.proposal.get_status_display()


def tone(case: Case) -> str:
    usual = _TONES.get(Status(case.status), "plain")
    return "warn" if case.proposal.attention and usual != "bad" else usual


def is_urgent(case: Case) -> bool:
    return case.proposal.closes_at - case.now < _SOON


def votes(case: Case) -> list[Vote]:
    good = tally.good(case) if case.status in UNSENT and case.intact else []
    return [_vote(case, row, counts=row in good) for row in case.votes]


def _vote(case: Case, row: Approval, *, counts: bool) -> Vote:
    if not row.authentic:
        return Vote(row, "Not authentic", "bad")
    if row.decision != Decision.APPROVE:
        return (
            Vote(row, "Rejected", "bad") if row.decision == Decision.REJECT else Vote(row, "Asked for changes", "warn")
        )
    if counts:
        return Vote(row, "Approved", "good", tally.expires_at(case, row))
    if row.consumed_at is not None:
        return Vote(row, "Approved", "good")
    if row.revision < case.revision.number:
        return Vote(row, f"Voided by revision {row.revision + 1}")
    return Vote(row, "Lapsed" if case.now > tally.expires_at(case, row) else "No longer counts")


def open_seats(case: Case) -> list[str | None]:
    return tally.open_seats(case, tally.good(case)) if case.status == Status.PENDING and case.intact else []


def seats_needed(case: Case) -> str:
    seats = Counter(open_seats(case))
    return ", ".join(f"{count} {role}" if role else f"{count} vote{pluralize(count)}" for role, count in seats.items())


def timeline(case: Case, *, with_my_vote: bool) -> Timeline | None:
    if case.status not in UNSENT or not case.intact:
        return None
    spans = [("Window", "window", case.not_before, case.not_after)]
    spans += [(vote.approver, "vote", vote.decided_at, tally.expires_at(case, vote)) for vote in tally.good(case)]
    if with_my_vote:
        spans.append(("Your vote", "vote unborn", case.now, case.now + case.policy.ttl))
    first = min(case.now, *(start for *_, start, _ in spans))
    length = max(case.now, *(end for *_, end in spans)) - first

    def at(moment: int) -> float:
        return (100 - _THINNEST) * (moment - first) / length

    bars = [
        Bar(label, kind, f"{at(start):.2f}%", f"{at(end) - at(start) + _THINNEST:.2f}%")
        for label, kind, start, end in spans
    ]
    return Timeline(f"{at(case.now):.2f}%", bars)
