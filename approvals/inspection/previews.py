"""Readable forms of the stored bytes, chosen by the envelope's `kind`. The draft plays no part."""

import json
import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import msgspec
from django.db import transaction

from adapters import jsontext
from adapters.base import Action, Envelope
from adapters.currencies import money
from adapters.stripe import read_refund
from adapters.transactional import Transactional
from approvals.inspection import mail
from approvals.inspection.mail import EmailPreview
from approvals.lifecycle import hooks
from approvals.lifecycle.case import Case
from approvals.models import Revision
from approvals.models.proposals import UNSENT

logger = logging.getLogger(__name__)

# A larger document is shown as JSON text. Nobody reads it as a table, and each row repeats its whole path.
_MOST_FIELDS, _MOST_PATH_CHARACTERS, _MOST_COMMAS = 2000, 500_000, 200_000


class Field(NamedTuple):
    path: str
    value: str
    kind: str
    """`text`, `number` or `literal`, so that `"5"` and `"null"` can be told from `5` and `null`."""

    def __str__(self) -> str:
        return f"{self.path}: {_quoted(self.value) if self.kind == 'text' else self.value}"


@dataclass(frozen=True)
class JsonPreview:
    kind: ClassVar[str] = "json"
    fields: list[Field]
    text: str = ""
    """In place of `fields`, for a large document."""

    def sections(self) -> dict[str, str]:
        return {"Fields": self.text or "\n".join(map(str, self.fields))}


@dataclass(frozen=True)
class DatabasePreview(JsonPreview):
    kind: ClassVar[str] = "database"
    target: str = ""
    changes: list[tuple[str, str, str]] = field(default_factory=list)
    """A label, the value now, and the value afterwards."""
    problem: str = ""


@dataclass(frozen=True)
class RefundPreview:
    kind: ClassVar[str] = "refund"
    money: str
    target: str
    reason: str
    blocks_card: bool

    def sections(self) -> dict[str, str]:
        return {"Amount": self.money, "Payment": self.target, "Refund reason": self.reason}


@dataclass(frozen=True)
class TextPreview:
    kind: ClassVar[str] = "text"
    text: str

    def sections(self) -> dict[str, str]:
        return {"Text": self.text}


@dataclass(frozen=True)
class OpaquePreview:
    kind: ClassVar[str] = "opaque"
    size: int
    why: str

    def sections(self) -> dict[str, str]:
        return {}


Preview = EmailPreview | JsonPreview | RefundPreview | TextPreview | OpaquePreview


def of(case: Case) -> Preview:
    """The newest revision's preview. That of a database action still to run also says what it would change."""
    preview = of_revision(case.revision)
    adapter = case.definition.adapter if case.definition else None
    if isinstance(preview, DatabasePreview) and isinstance(adapter, Transactional) and case.status in UNSENT:
        return _with_changes(preview, case, adapter)
    return preview


def of_revision(revision: Revision, *, most: int | None = None) -> Preview:
    if not revision.manifest:
        return OpaquePreview(revision.payload_size, "The content has been erased.")
    envelope = revision.terms.get("envelope")
    return parse(bytes(revision.payload), envelope if isinstance(envelope, dict) else {}, most=most)


def parse(payload: bytes, envelope: Envelope, *, most: int | None = None) -> Preview:
    """Bytes that are not what their `kind` says are shown like those of a custom adapter."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        match envelope.get("kind"):
            case "email":
                return mail.parse(payload, envelope, most=most)
            case "stripe-refund":
                refund = read_refund(payload, envelope)
                reason = (refund.reason or "").replace("_", " ").capitalize()
                amount = money(refund.amount, refund.currency)
                return RefundPreview(amount, refund.target, reason, blocks_card=refund.reason == "fraudulent")
            case "database":
                stated = msgspec.json.decode(payload, type=dict[str, msgspec.Raw])
                draft = _json(bytes(stated["draft"]))
                return DatabasePreview(draft.fields, draft.text, target=json.loads(bytes(stated["target"])))
    with suppress(ValueError, RecursionError):
        return _json(payload)
    with suppress(UnicodeDecodeError):
        return TextPreview(payload.decode())
    return OpaquePreview(len(payload), "The content is not text, so it has no preview.")


def envelope_fields(envelope: Envelope) -> list[Field]:
    return list(_fields(_decoder.decode(jsontext.dumps(envelope).decode()), ""))


class _Number(str):
    """A number as it is written."""


# Objects become tuples of pairs, which keeps both values of a repeated key.
_decoder = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=_Number, object_pairs_hook=tuple)


def _json(payload: bytes) -> JsonPreview:
    if payload.count(b",") + payload.count(b"[") <= _MOST_COMMAS:
        fields, room = [], _MOST_PATH_CHARACTERS
        for each in _fields(_decoder.decode(payload.decode()), ""):
            fields.append(each)
            room -= len(each.path)
            if len(fields) > _MOST_FIELDS or room < 0:
                break
        else:
            return JsonPreview(fields)
    # Indenting a large, deep document would multiply its size.
    return JsonPreview([], msgspec.json.format(payload, indent=2 if len(payload) < 200_000 else 0).decode())


def _fields(value: Any, path: str) -> Iterator[Field]:
    if isinstance(value, str):
        yield Field(path, str(value), "number" if isinstance(value, _Number) else "text")
    elif value and isinstance(value, tuple):
        for key, member in value:
            # Quoted, or the key `a.b` would pass for the member `b` of `a`.
            name = key if key == key.strip() != "" and not any(mark in key for mark in '.["') else _quoted(key)
            yield from _fields(member, f"{path}.{name}" if path else name)
    elif value and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _fields(item, f"{path}[{index}]")
    else:
        yield Field(path, "{}" if value == () else json.dumps(value), "literal")


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"'))


def _with_changes(preview: DatabasePreview, case: Case, adapter: Transactional) -> DatabasePreview:
    row, revision = case.proposal, case.revision
    action = Action(case.type.name, "", {}, case.key, row.proposer, row.requested_by or None, revision.created_at)
    try:
        # Rolled back, so that a failed query spoils no outer transaction and looking at a page changes nothing.
        with transaction.atomic():
            changes = adapter.preview(adapter.rebuild(action, bytes(revision.payload)))
            rows = [(str(label), str(before), str(after)) for label, (before, after) in changes.items()]
            transaction.set_rollback(True)
    except Exception as error:
        logger.warning("A preview raised %s.", type(error).__name__, extra={"proposal": case.id})
        return replace(preview, problem=f"The effect could not be worked out. {hooks.describe(error, adapter)}")
    return replace(preview, changes=rows)
