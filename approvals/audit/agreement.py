"""Whether a proposal's rows say what its events say, and no more. The events' own MACs are checked elsewhere."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

import msgspec

from approvals import keys
from approvals.audit import records
from approvals.audit.records import Record
from approvals.audit.verifier import Invalid
from approvals.audit.verifier.history import Event, History, text_sha256
from approvals.lifecycle.case import Case
from approvals.models.proposals import CLAIMS

MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
"""What reading a row raises when somebody has put the wrong kind of value in it."""


def check(record: Record) -> History:
    row = record.proposal
    history = History(str(row.id), [event[-1] for event in record.events])
    for columns, event in zip(record.events, history.events, strict=True):
        check_event(columns, event, erased=history.is_erased(event))
    if (row.event_count, row.event_sha256) != (history.chain.length, history.chain.head):
        counts = f"it has {history.chain.length} events, and its row counts {row.event_count}"
        raise Invalid(f"The history of {row.id} does not end where its row says: {counts}.")
    try:
        for faults in (_revisions, _votes, _execution, _proposal):
            for fault in faults(record, history):
                raise Invalid(f"Proposal {row.id} disagrees with its events: {fault}.")
    except MALFORMED as error:
        raise Invalid(f"A row of proposal {row.id} holds a value that is not of its column's type.") from error
    return history


def check_event(columns: tuple[Any, ...], event: Event, *, erased: bool) -> None:
    event_id, subject, position, name, at, note, _ = columns
    if (subject, position, name, at) != (event.subject, event.position, event.name, event.at):
        raise Invalid(f"Event {event_id}, {event}, has columns that were altered.")
    if text_sha256(note) != ("" if erased else event.note_sha256):
        raise Invalid(f"Event {event_id}, {event}, has a note that was altered.")


def _altered(what: str, row: Any, **logged: Any) -> list[str]:
    return [f"`{name}` of {what} was altered" for name, value in logged.items() if getattr(row, name) != value]


def _revisions(record: Record, history: History) -> Iterator[str]:
    if len(record.revisions) != len(history.revisions):
        yield f"it has {len(record.revisions)} revisions, and {len(history.revisions)} were logged"
    for row, event in zip(record.revisions, history.revisions, strict=True):
        what, data = f"revision {row.number}", event.data
        yield from _altered(what, row, number=data["revision"], digest=data["digest"], author=_name(event))
        if history.erasure:
            yield from _altered(what, row, manifest=b"", draft=b"", payload=b"")
            continue
        if keys.sha256(manifest := records.content(row, "manifest")) != row.digest:
            yield f"the manifest of {what} was altered"
        terms = msgspec.json.decode(manifest)
        for name in ("draft", "payload"):
            if keys.sha256(records.content(row, name)) != terms[f"{name}_sha256"]:
                yield f"the {name} of {what} was altered"


def _votes(record: Record, history: History) -> Iterator[str]:
    unmatched, start = dict(history.votes), history.starts[0] if history.starts else None
    for row in record.votes:
        facts = row.facts()
        what, event = f"the vote by {row.approver}", unmatched.pop(str(facts["vote"]), None)
        if event is None:
            yield f"{what} was never logged"
            return
        if not facts.items() <= event.data.items() or row.position != event.position:
            yield f"{what} was altered"
        if not keys.is_authentic("vote", row.signed_bytes(), row.mac):
            yield f"{what} has a bad MAC"
        if text_sha256(row.comment) != ("" if history.erasure else row.comment_sha256):
            yield f"the comment of {what} was altered"
        spent = (start.at, start.data["key"]) if start and facts["vote"] in start.data["votes"] else (None, None)
        yield from _altered(what, row, consumed_at=spent[0], execution_key=spent[1])
    for event in unmatched.values():
        yield f"the vote by {event.data['approver']} was deleted"


def _execution(record: Record, history: History) -> Iterator[str]:
    if bool(record.executions) != bool(began := history.execution):
        yield "its execution was deleted" if began else "its execution was never logged"
    for row in record.executions if began else ():
        assert began is not None
        logged: Mapping[str, Any] = {
            "key": began.data["key"],
            "digest": began.data["digest"],
            "direct": history.direct,
            "started_at": began.at,
            "attempt_count": len(history.starts),
            "accepted_at": history.reference.at if history.reference else None,
            "verified": history.verified,
            "resolved_by": _name(history.resolution) if history.resolution else "",
        }
        yield from _altered("its execution", row, **logged)
        reference = history.reference.data["ref_sha256"] if history.reference and not history.erasure else ""
        if text_sha256(row.provider_ref) != reference:
            yield "the provider's reference was altered"
    if len(record.attempts) != len(history.starts):
        yield f"it has {len(record.attempts)} attempts, and {len(history.starts)} were logged"
    for row, start in zip(record.attempts, history.starts, strict=True):
        end = history.results.get(row.number)
        ending = {"finished_at": end.at if end else None, "outcome": end.data["outcome"] if end else ""}
        yield from _altered(f"attempt {row.number}", row, number=start.data["attempt"], started_at=start.at, **ending)
        if row.detail and (end is None or history.is_erased(end) or text_sha256(row.detail) != end.note_sha256):
            yield f"the provider's answer to attempt {row.number} was altered"


def _proposal(record: Record, history: History) -> Iterator[str]:
    row, erasure = record.proposal, history.erasure
    case = Case(row, record.revisions[-1], cast(Any, None), 0, record.executions[0] if record.executions else None)
    if not keys.is_authentic("proposal", case.sealed_bytes(), row.seal):
        yield "its row has a bad seal, so its status, target, amount or proposer was altered"
    direct = any(vote.data["user"] is None for vote in history.votes.values())
    erased_at = erasure.at if erasure else None
    yield from _altered("its row", row, revision_number=len(history.revisions), direct=direct, erased_at=erased_at)
    claims = {} if erasure else history.request.data["claims_sha256"]
    for name in CLAIMS:
        if text_sha256(getattr(row, name)) != claims.get(name, ""):
            yield f"`{name}` of its row was altered"


def _name(event: Event) -> str:
    return event.actor.partition(":")[2]
