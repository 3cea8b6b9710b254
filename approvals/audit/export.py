"""One line for each proposal, from its events: who asked, who approved, the amount and the outcome."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, fields
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import F, Q

from adapters import jsontext
from adapters.currencies import major_units
from approvals import clock, keys
from approvals.audit import records
from approvals.audit.typed import Period
from approvals.audit.verifier import Invalid
from approvals.audit.verifier.history import History, text_sha256
from approvals.models import Proposal, Revision

# Also after a semicolon, a tab or a line end, where a spreadsheet in another locale begins a new cell.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \"]*[-=+@\uff1d\uff0b\uff0d\uff20])")
_ROW = ("id", "created_at", "type_id", "event_count", "requested_by")


@dataclass
class Line:
    proposal: str
    type: str
    proposed_at: str
    proposer: str = ""
    requested_by: str = ""
    target: str = ""
    amount: Decimal | None = None
    currency: str = ""
    approvers: tuple[str, ...] = ()
    direct: bool | None = None
    sent_at: str | None = None
    outcome: str = ""
    verified: bool | None = None
    digest: str = ""
    erased: bool | None = None
    authentic: bool = False


def lines(period: Period, types: Collection[str]) -> Iterator[list[Line]]:
    """Batches of what was proposed in the period, oldest first. No `types` means all."""
    chosen = Proposal.objects.filter(Q(type__in=types) if types else Q(), created_at__lt=period.span.stop)
    after = Q(created_at__gte=period.span.start)
    while rows := list(
        chosen.filter(after).order_by("created_at", "id").values_list(*_ROW, named=True)[: records.BATCH]
    ):
        after = Q(created_at__gte=rows[-1].created_at) & ~Q(created_at=rows[-1].created_at, id__lte=rows[-1].id)
        events = records.events_of([str(row.id) for row in rows], "mac", "subject", "body")
        revisions = Revision.objects.filter(
            proposal__in=[row.id for row in rows], number=F("proposal__revision_number")
        )
        manifests = dict(revisions.values_list("proposal", "manifest"))
        yield [_line(row, events[str(row.id)], manifests.get(row.id, b"")) for row in rows]


def approvers(history: History) -> tuple[str, ...]:
    """The people on whose votes it was sent or, if it was not, all who approved its newest revision."""
    digest = history.revisions[-1].data["digest"]
    votes = [vote.data for vote in (history.spent if history.starts else history.votes.values())]
    people = {
        each["user"]: each["approver"] for each in votes if (each["decision"], each["digest"]) == ("approve", digest)
    }
    return tuple(name for user, name in people.items() if user is not None)


def _line(row: Any, events: list[Any], manifest: bytes) -> Line:
    try:
        history = History(str(row.id), [body for mac, _, body in events if keys.is_authentic("event", body, mac)])
    except Invalid:
        return Line(str(row.id), row.type_id, clock.iso(row.created_at))
    request, terms, erased = history.request, history.revisions[-1].data, history.erasure is not None
    known_target = keys.sha256(manifest) == terms["digest"]
    known_requester = text_sha256(row.requested_by) == request.data["claims_sha256"].get("requested_by", "")
    complete = len(history.events) == len(events) >= row.event_count
    return Line(
        proposal=request.subject,
        type=request.data["type"],
        proposed_at=clock.iso(request.at),
        proposer=request.actor,
        requested_by=row.requested_by if known_requester else "",
        target=jsontext.loads(manifest)["target"] if known_target else "",
        amount=None if terms["amount"] is None else major_units(terms["amount"], terms["currency"]),
        currency=terms["currency"],
        approvers=approvers(history),
        direct=history.direct,
        sent_at=clock.iso(history.starts[0].at) if history.starts else None,
        outcome=history.status,
        verified=history.verified,
        digest=terms["digest"],
        erased=erased,
        authentic=complete and (erased or (known_target and known_requester)),
    )


def as_json_lines(batches: Iterable[list[Line]]) -> Iterator[str]:
    for batch in batches:
        yield "".join(f"{jsontext.dumps(line).decode()}\n" for line in batch)


def as_csv(batches: Iterable[list[Line]]) -> Iterator[str]:
    yield ",".join(field.name for field in fields(Line)) + "\r\n"
    for batch in batches:
        text = io.StringIO()
        csv.writer(text).writerows(map(_cell, vars(line).values()) for line in batch)
        yield text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple):
        value = ", ".join(value)
    return _FORMULA.sub("'", value) if isinstance(value, str) else value


class Format(NamedTuple):
    label: str
    content_type: str
    write: Callable[[Iterable[list[Line]]], Iterator[str]]


FORMATS = {
    "csv": Format("CSV", "text/csv; charset=utf-8", as_csv),
    "jsonl": Format("JSON Lines", "application/jsonl", as_json_lines),
}
