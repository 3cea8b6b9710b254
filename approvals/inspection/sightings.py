"""Remembering who has been mailed, and what was said to them, as keyed hashes."""

import hmac
from collections.abc import Collection, Iterable
from uuid import UUID

from django.db import connection

from adapters import jsontext
from approvals import keys
from approvals.inspection import previews, wording
from approvals.inspection.mail import EmailPreview
from approvals.lifecycle.case import Case
from approvals.models.proposals import LANDED
from approvals.models.sightings import Sighting

_OPENING = 4000
# Enough for that many characters in any encoding. Decoding all of a large text would take several times its size.
_OPENING_BYTES = 16 * _OPENING


def remember(cases: Iterable[Case]) -> None:
    """Note the wording of each new revision of an email, and its recipients once it has gone out."""
    rows, revised = [], []
    for case in cases:
        if not (recipients := _recipients(case)):
            continue
        tags: set[str] = set()
        events = {event.name for event in case.events}
        if "approval.revised" in events:
            revised.append(case.id)
        if events & {"approval.requested", "approval.revised"}:
            preview = previews.of_revision(case.revision, most=_OPENING_BYTES)
            tags.update(of_wording(case, preview) if isinstance(preview, EmailPreview) else ())
        if case.status in LANDED and case.status_before not in LANDED:
            tags.update(map(of_recipient, recipients))
        rows += [Sighting(proposal_id=case.id, tag=tag, created_at=case.proposal.created_at) for tag in tags]
    forget(revised)
    # A person who corrects the record can make an email land a second time.
    Sighting.objects.bulk_create(rows, ignore_conflicts=True)


def forget(proposal_ids: Collection[UUID]) -> None:
    if proposal_ids:
        Sighting.objects.filter(proposal__in=proposal_ids).delete()


def of_recipient(address: str) -> str:
    return _tag("recipient", address.lower())


def of_wording(case: Case, email: EmailPreview) -> list[str]:
    """Equal for emails of one type to one person that share their subject, or the opening of their text."""
    reader = min((each.address.lower() for each in email.to), default="")
    said = {"subject": wording.words(email.subject), "text": wording.words(email.text[:_OPENING])}
    return [_tag(part, case.type.name, reader, *words) for part, words in said.items() if words]


def unknown(tags: Collection[str]) -> set[str]:
    """Those never sighted. It costs one probe of the index each, however often the others were."""
    if not tags:
        return set()
    listed = "json_array_elements_text(%s::json)" if connection.vendor == "postgresql" else "json_each(%s)"
    probe = f"SELECT 1 FROM {Sighting._meta.db_table} WHERE tag = given.value ORDER BY created_at LIMIT 1"
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT value FROM {listed} AS given WHERE ({probe}) IS NULL", [jsontext.dumps(list(tags)).decode()]
        )
        return {tag for (tag,) in cursor.fetchall()}


def _recipients(case: Case) -> list[str]:
    """Empty for all but an email. A manifest that was tampered with must not take the transaction down."""
    match case.revision.terms:
        case {"envelope": {"kind": "email", "recipients": list(addresses)}}:
            return list(map(str, addresses))
    return []


def _tag(*parts: str) -> str:
    # The oldest key, so that a rotation does not make strangers of everyone.
    key = next(iter(keys.keyring().by_id.values()))
    message = "\n".join(("exactsend/1 sighting", *parts)).encode(errors="surrogatepass")
    return hmac.digest(key, message, "sha256")[:16].hex()
