"""Turning a draft into a revision: checked, rendered once, and put under a digest."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

import rfc8785

from adapters import jsontext
from adapters.base import Action, ActionDenied, Adapter, InvalidDraft, Rendered
from approvals import keys, sql
from approvals.actors import Actor
from approvals.errors import Refusal, outcome_of
from approvals.lifecycle import fields, hooks
from approvals.lifecycle.case import SCHEME, Case
from approvals.models import Revision
from approvals.quorum import Quorum, covers
from approvals.registry import Definition

T = TypeVar("T")

MAX_DRAFT_BYTES = 40_000_000
_LARGEST_AMOUNT = 2**53 - 1
_CURRENCY = re.compile("[A-Z]{3}")


@dataclass(frozen=True)
class Drafted:
    revision: Revision
    amount: tuple[int, str] | None


def draft_revision(
    definition: Definition, action: Action, window: dict[str, int], *, proposal_id: UUID, number: int, author: Actor
) -> Drafted:
    """Nothing is stored, and no lock is held: `validate` may call the provider."""
    draft = jsontext.dumps(action.draft)
    if len(draft) > MAX_DRAFT_BYTES:
        raise Refusal("too-large", f"The draft is over {MAX_DRAFT_BYTES:,} bytes.", path="draft")
    _check_schema(definition, action)
    rendered = _apply(definition, "adapter", partial(_render, definition.adapter), action)
    hooks.validate(definition.adapter, action)
    manifest: dict[str, Any] = {
        "scheme": SCHEME,
        "proposal": str(proposal_id),
        "revision": number,
        "type": definition.name,
        "target": action.target,
        "envelope": rendered.envelope,
        "payload_sha256": keys.sha256(rendered.payload),
        "draft_sha256": keys.sha256(draft),
        "window": window,
        "quorum": quorum_of(definition, action),
    }
    canonical = _apply(definition, "envelope", lambda _: rfc8785.dumps(manifest), action)
    revision = sql.new(
        Revision,
        proposal_id=proposal_id,
        number=number,
        created_at=action.drafted_at,
        author=author.name,
        digest=keys.sha256(canonical),
        manifest=canonical,
        draft=draft,
        payload=rendered.payload,
        payload_size=len(rendered.payload),
    )
    return Drafted(revision, _amount_of(definition, action))


def adopt(case: Case, drafted: Drafted) -> dict[str, Any]:
    """Make this the case's newest revision, with no votes, and return what its event says of it."""
    row, revision = case.proposal, drafted.revision
    case.revision = revision
    case.added.append(revision)
    row.revision_number, row.standing = revision.number, []
    row.target = revision.terms["target"]
    row.target_key = hooks.target_key(row.target)
    row.amount, row.currency = drafted.amount or (None, "")
    return {
        "revision": revision.number,
        "digest": revision.digest,
        "window": revision.terms["window"],
        "quorum": revision.terms["quorum"],
        "amount": row.amount,
        "currency": row.currency,
    }


def against_the_definition(case: Case, action: Action) -> Refusal | None:
    """Whether the code has changed, since the revision was rendered, in a way that its digest does not cover."""
    definition = case.defined
    try:
        if not _apply(definition, "adapter", lambda _: definition.adapter.points_at(action, case.envelope), action):
            message = "The adapter no longer points where the envelope says. Restore it, or revise the proposal."
            return Refusal("destination-changed", message)
        if not covers(case.quorum, quorum_of(definition, action)):
            return Refusal("quorum-raised", "The type now asks for a larger quorum. Revise the proposal to apply it.")
    except Refusal as refusal:
        return Refusal("check-unavailable", refusal.message)
    return None


def quorum_of(definition: Definition, action: Action) -> Quorum:
    quorum = definition.quorum
    if callable(quorum):
        quorum = _apply(definition, "quorum", quorum, action)
        if fault := definition.fault_in_quorum(quorum):
            raise Refusal("invalid-draft", f"For this draft, the type's quorum {fault}.", path="draft")
    return quorum if isinstance(quorum, int) else dict(quorum)


def _amount_of(definition: Definition, action: Action) -> tuple[int, str] | None:
    match _apply(definition, "amount", definition.amount or definition.adapter.amount, action):
        case None:
            return None
        case (int(units), str(currency)) if (
            not isinstance(units, bool) and abs(units) <= _LARGEST_AMOUNT and _CURRENCY.fullmatch(currency.upper())
        ):
            return units, currency.upper()
    message = "The amount must be a whole number of minor units, such as cents, with a three-letter currency."
    raise Refusal("invalid-draft", message, path="draft.amount" if "amount" in action.draft else "draft")


def _render(adapter: Adapter, action: Action) -> Rendered:
    try:
        rendered: object = adapter.render(action)
    except (InvalidDraft, ActionDenied):
        raise
    except Exception:
        # It may have tripped over something that `validate` denies in clearer words.
        if (refusal := outcome_of(hooks.validate, adapter, action)) and refusal.code == "action-denied":
            raise ActionDenied(refusal.message) from None
        raise
    if not isinstance(rendered, Rendered):
        raise TypeError(f"render() must return Rendered, not {type(rendered).__name__}")
    return rendered


def _apply(definition: Definition, name: str, rule: Callable[[Action], T], action: Action) -> T:
    """A rule that trips over a draft refuses the draft."""
    try:
        return rule(action)
    except (InvalidDraft, ActionDenied) as error:
        raise hooks.refusal_for(error, definition.adapter) from None
    except Exception as error:
        path = f"draft.{fields.printable(error.args[0])}" if isinstance(error, KeyError) and error.args else "draft"
        message = f"The type's {name} cannot handle this draft. {hooks.describe(error, definition.adapter)}"
        raise Refusal("invalid-draft", message, path=path) from None


def _check_schema(definition: Definition, action: Action) -> None:
    errors = (error for validator in definition.validators for error in validator.iter_errors(action.draft))
    if (error := _apply(definition, "schema", lambda _: next(errors, None), action)) is not None:
        path = ".".join(map(fields.printable, ["draft", *error.absolute_path, *_member_named(error)]))
        # The library quotes the value, which may be a whole attachment.
        problem = error.message if len(error.message) <= 300 else f"{error.message[:100]} … {error.message[-150:]}"
        raise Refusal("invalid-draft", f"{path}: {problem}", path=path)


def _member_named(error: Any) -> list[str]:
    """The library blames the object for a missing or an unknown member. People want the member."""
    if error.validator == "required":
        return [name for name in error.validator_value if name not in error.instance][:1]
    if error.validator == "additionalProperties":
        return [name for name in error.instance if name not in error.schema.get("properties", {})][:1]
    return []
