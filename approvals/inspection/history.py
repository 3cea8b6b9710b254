"""Warnings that come from other proposals: a first-time recipient, and a near-duplicate.

Each look-up walks an index outwards from the proposal's own time and stops after a few rows, so neither the size of the
table nor a target that is used all day makes it slower.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any
from uuid import UUID

from django.db.models import Case as Choice
from django.db.models import F, OuterRef, QuerySet, Subquery, TextField, When
from django.db.models.functions import Length
from django.db.models.lookups import LessThanOrEqual

from approvals import sql
from approvals.inspection import previews, sightings, wording
from approvals.inspection.findings import Finding, listed
from approvals.inspection.mail import EmailPreview
from approvals.inspection.previews import JsonPreview, Preview
from approvals.lifecycle.case import Case
from approvals.models import Attention, Proposal, Revision, Status
from approvals.models.proposals import UNDECIDED, UNSENT
from approvals.models.sightings import Sighting
from approvals.sql import Among, Prepared

RECENT = 7 * 86_400_000
NEIGHBOURS = 20
_LARGEST_COMPARED = 8000
_UNITS = ((1440, "day"), (60, "hour"), (1, "minute"))
_STANDING = ("id", "type_id", "created_at", "status", "attention", "target_key", "amount", "currency")

Previews = Mapping[Case, Preview]
Likeness = dict[UUID, set[Hashable]]
"""Proposals that have a value in common here are near-duplicates."""


def findings(shown: Previews) -> Iterator[tuple[Case, Finding]]:
    """Only for what can still be stopped."""
    unsent = {case: preview for case, preview in shown.items() if case.sealed and case.status in UNSENT}
    if unsent:
        yield from _first_times(unsent)
        yield from duplicates(unsent)


def _first_times(shown: Previews) -> Iterator[tuple[Case, Finding]]:
    recipients = {
        case: {sightings.of_recipient(each.address): each.shown for each in preview.recipients}
        for case, preview in shown.items()
        if isinstance(preview, EmailPreview)
    }
    unknown = sightings.unknown({tag for tags in recipients.values() for tag in tags})
    for case, tags in recipients.items():
        if strangers := [address for tag, address in tags.items() if tag in unknown]:
            yield case, Finding("first-time-recipient", f"No email has gone from here to {listed(strangers)} before.")


def duplicates(shown: Previews, *, anew: bool = False) -> Iterator[tuple[Case, Finding]]:
    """With `anew`, for a copy that is about to be made, and so comes after all the others."""
    likeness: Likeness = defaultdict(set)
    ids = [case.id for case in shown]
    for tag, own, *nearby in _same_wording(ids=ids):
        for proposal_id in (own, *_ids(nearby)):
            likeness[proposal_id].add(tag)
    near = {*ids, *likeness, *(each for nearby in _same_target(ids=ids) for each in _ids(nearby))}
    rows = {row[0]: sql.new(Proposal, **dict(zip(_STANDING, row, strict=True))) for row in _standing(ids=list(near))}
    _add_content(likeness, rows, shown)

    alike: dict[Hashable, list[Proposal]] = defaultdict(list)
    for row in rows.values():
        for value in likeness[row.id] if row.status == Status.REJECTED or not row.had_no_effect else ():
            alike[value].append(row)
    for case in shown:
        own = case.proposal
        twins = {other for value in likeness[case.id] for other in alike[value] if _counts_against(other, own, anew)}
        if twins:
            # One that is going out or has gone out matters most, and then the nearest in time.
            twin = min(twins, key=lambda row: (_may_not_happen(row), abs(row.created_at - own.created_at), row.id))
            yield case, Finding("near-duplicate", _about(twin, own, others=len(twins) - 1), twin.id)


def _add_content(likeness: Likeness, rows: Mapping[UUID, Proposal], shown: Previews) -> None:
    """On one target: the same amount or, where there is none, the same fields."""
    for row in rows.values():
        if row.amount is not None:
            likeness[row.id].add((row.type_id, row.target_key, row.amount, row.currency))
    compared = {case.type.name for case, preview in shown.items() if not isinstance(preview, EmailPreview)}
    unpriced = [row.id for row in rows.values() if row.amount is None and row.type_id in compared]
    for proposal_id, manifest, draft in _small_drafts(ids=unpriced) if unpriced else ():
        row = rows[proposal_id]
        if draft_sha256 := sql.new(Revision, manifest=manifest).terms.get("draft_sha256"):
            likeness[row.id].add((row.type_id, row.target_key, _gist(bytes(draft or b"")) or draft_sha256))


def _gist(draft: bytes) -> Hashable:
    """The fields but for prose, such as a note, which an agent words anew each time. All, if all are prose."""
    preview = previews.parse(draft, {})
    fields = preview.fields if isinstance(preview, JsonPreview) else []
    terse = frozenset((each.path, each.value.strip().casefold()) for each in fields if len(each.value.split()) < 3)
    return terse or frozenset((each.path, *wording.words(each.value)) for each in fields)


def _counts_against(other: Proposal, own: Proposal, anew: bool) -> bool:
    is_earlier = anew or (other.created_at, other.id) < (own.created_at, own.id)
    is_recent = abs(other.created_at - own.created_at) <= RECENT
    return is_recent and other.id != own.id and (is_earlier or not _may_not_happen(other))


def _may_not_happen(row: Proposal) -> bool:
    return row.status in (*UNDECIDED, Status.REJECTED)


def _about(twin: Proposal, own: Proposal, *, others: int) -> str:
    gap = abs(twin.created_at - own.created_at) // 60_000
    count, unit = next((gap // size, unit) for size, unit in _UNITS if gap >= size or size == 1)
    span = f"{count} {unit}{'s' * (count > 1)}" if count else "moments"
    when = f"{span} {'later' if twin.created_at > own.created_at else 'earlier'}"
    status = twin.get_attention_display() if twin.attention == Attention.CONTRADICTED else twin.get_status_display()
    more = " There are others like it." if others else ""
    return f"This may repeat a request made {when} (status: {status.lower()}): {twin.id}.{more}"


class _Joined(Subquery):
    """A subquery's one column, named `near`, as text with commas."""

    template = "(SELECT group_concat(near) FROM (%(subquery)s) AS nearby)"
    output_field = TextField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, template="array_to_string(ARRAY(%(subquery)s), ',')")


def _nearest(rows: QuerySet[Any], column: str) -> list[_Joined]:
    own = OuterRef("created_at")
    sides = (
        rows.filter(created_at__lte=own, created_at__gte=own - RECENT).order_by("-created_at"),
        rows.filter(created_at__gt=own, created_at__lte=own + RECENT).order_by("created_at"),
    )
    return [_Joined(side.values(near=F(column))[:NEIGHBOURS]) for side in sides]


def _ids(joined: Iterable[str | None]) -> Iterator[UUID]:
    return (UUID(each) for side in joined if side for each in side.split(","))


@Prepared
def _same_target() -> QuerySet[Any, Any]:
    nearby = _nearest(Proposal.objects.filter(target_key=OuterRef("target_key")), "id")
    return Proposal.objects.filter(Among("id", "ids")).values_list(*nearby)


@Prepared
def _same_wording() -> QuerySet[Any, Any]:
    nearby = _nearest(Sighting.objects.filter(tag=OuterRef("tag")), "proposal")
    return Sighting.objects.filter(Among("proposal", "ids")).values_list("tag", "proposal", *nearby)


@Prepared
def _standing() -> QuerySet[Any, Any]:
    return Proposal.objects.filter(Among("id", "ids")).values_list(*_STANDING)


@Prepared
def _small_drafts() -> QuerySet[Any, Any]:
    newest = Revision.objects.filter(Among("proposal", "ids"), number=F("proposal__revision_number"))
    small = When(LessThanOrEqual(Length("draft"), _LARGEST_COMPARED), then="draft")
    return newest.values_list("proposal", "manifest", Choice(small))
