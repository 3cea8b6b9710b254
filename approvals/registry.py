"""Action types, as code defines them. Only a definition makes anything runnable."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, Required, TypedDict, Unpack

from django.core.exceptions import ImproperlyConfigured

from adapters import jsontext
from adapters.base import Action, Adapter, is_plain_function
from approvals.audit.roles import AUDITOR
from approvals.clock import MILLISECOND, ms
from approvals.quorum import Quorum

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

MAX_BATCH = 500
MAX_QUORUM = 50
_LONGEST_SPAN = timedelta(days=36_500)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


class InvalidActionType(ImproperlyConfigured):
    def __init__(self, name: object, field: str, problem: str, *, code: str = "invalid-action-type") -> None:
        super().__init__(f"{code}: {name!r}: {field} {problem}.")
        self.code, self.field = code, field


@dataclass(frozen=True, kw_only=True)
class Direct:
    """Skip the vote where `when` says so, at most `limit` times `per` period for each proposer."""

    when: Callable[[Action], bool]
    limit: int | None = 100
    per: timedelta = timedelta(days=1)


@dataclass(frozen=True)
class Rate:
    """At most `limit` sends begin in any period of length `per`, across all workers."""

    limit: int
    per: timedelta = timedelta(seconds=1)


class Options(TypedDict, total=False):
    adapter: Required[Adapter]
    reversible: Required[bool]
    ttl: Required[timedelta]
    max_window: Required[timedelta]
    approver_roles: Required[Sequence[str]]
    description: str
    max_batch: int
    quorum: Quorum | Callable[[Action], Quorum]
    amount: Callable[[Action], tuple[int, str] | None] | None
    expire_after: timedelta | None
    direct: Direct | None
    draft_schema: Mapping[str, Any] | None
    editor_may_approve: bool
    require_requester: bool
    require_passkey: bool
    concurrency: int | None
    rate: Rate | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Definition:
    name: str
    adapter: Adapter
    reversible: bool
    ttl: timedelta
    max_window: timedelta
    approver_roles: Sequence[str]
    description: str = ""
    max_batch: int = 1
    quorum: Quorum | Callable[[Action], Quorum] = 1
    amount: Callable[[Action], tuple[int, str] | None] | None = None
    expire_after: timedelta | None = None
    direct: Direct | None = None
    draft_schema: Mapping[str, Any] | None = None
    editor_may_approve: bool = False
    require_requester: bool = False
    require_passkey: bool = False
    concurrency: int | None = None
    rate: Rate | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not _NAME.fullmatch(self.name):
            raise InvalidActionType(
                self.name, "name", "must be up to 100 letters, digits, dots, hyphens or underscores"
            )
        for field, (is_right, problem) in _RULES.items():
            if not is_right(getattr(self, field)):
                raise InvalidActionType(self.name, field, problem)
        for field, (is_right, problem) in _ADAPTER_RULES.items():
            if not is_right(getattr(self.adapter, field)):
                raise InvalidActionType(self.name, f"adapter.{field}", problem)
        if self.max_window < self.ttl:
            raise InvalidActionType(self.name, "max_window", "must not be shorter than ttl")
        if not callable(self.quorum) and (fault := self.fault_in_quorum(self.quorum)):
            raise InvalidActionType(self.name, "quorum", fault)
        self.validators  # noqa: B018  A bad schema must stop start-up, not the first proposal.

    def fault_in_quorum(self, quorum: object) -> str | None:
        if not isinstance(quorum, Mapping):
            return None if _count(quorum, MAX_QUORUM) else f"must be a count from 1 to {MAX_QUORUM}, or seats by role"
        if not quorum or not all(_count(seats, MAX_QUORUM) for seats in quorum.values()):
            return f"must give each role from 1 to {MAX_QUORUM} seats"
        strangers = [role for role in quorum if role not in self.approver_roles]
        return f"has a seat for {strangers[0]!r}, which is not in approver_roles" if strangers else None

    @cached_property
    def schema(self) -> Mapping[str, Any]:
        """The draft's whole JSON Schema, for those who write drafts."""
        if self.draft_schema is None:
            return self.adapter.schema
        if self.adapter.schema == Adapter.schema:
            return {**self.draft_schema, "type": "object"}
        # References start at the root, so what they point to must stand there too.
        shared = {name: self.draft_schema[name] for name in ("$defs", "definitions") if name in self.draft_schema}
        return {**self.adapter.schema, **shared, "allOf": [*self.adapter.schema.get("allOf", []), self.draft_schema]}

    @property
    def is_capped(self) -> bool:
        return bool(self.concurrency or self.rate)

    @cached_property
    def validators(self) -> list["Validator"]:
        from jsonschema import Draft202012Validator, SchemaError, validators
        from referencing import Registry

        found: list[Validator] = []
        for field, schema in {"adapter.schema": self.adapter.schema, "draft_schema": self.draft_schema}.items():
            if schema is None or schema == Adapter.schema:
                continue
            try:
                # Drafts hold fractions as Decimal, so the bounds that they are compared with must too.
                exact = jsontext.loads(jsontext.dumps(schema))
                kind = validators.validator_for(exact, default=Draft202012Validator)
                kind.check_schema(exact)
            except (SchemaError, TypeError) as error:
                problem = getattr(error, "message", error)
                raise InvalidActionType(self.name, field, f"is not a JSON Schema: {problem}") from None
            # An empty registry keeps `$ref` from fetching anything.
            found.append(kind(exact, format_checker=kind.FORMAT_CHECKER, registry=Registry()))
        return found

    @cached_property
    def mirror(self) -> dict[str, Any]:
        """What the `ActionType` row and the audit log keep of this definition. Spans are milliseconds."""
        return {
            "adapter": type(self.adapter).__name__,
            "description": self.description,
            "reversible": self.reversible,
            "ttl": ms(self.ttl),
            "max_window": ms(self.max_window),
            "expire_after": ms(self.expire_after) if self.expire_after else None,
            "approver_roles": sorted(set(self.approver_roles)),
            "max_batch": self.max_batch,
            "quorum": None if callable(self.quorum) else self.quorum,
            "direct": {"limit": self.direct.limit, "per": ms(self.direct.per)} if self.direct else None,
            "editor_may_approve": self.editor_may_approve,
            "require_requester": self.require_requester,
            "require_passkey": self.require_passkey,
        }


def _count(value: object, most: int = 2**31 - 1) -> bool:
    return type(value) is int and 1 <= value <= most


def _span(value: object) -> bool:
    return isinstance(value, timedelta) and MILLISECOND <= value <= _LONGEST_SPAN


def _roles(value: object) -> bool:
    if not isinstance(value, list | tuple | set | frozenset) or not value:
        return False
    return AUDITOR not in value and all(
        isinstance(role, str) and role == role.strip() and 0 < len(role) <= 150 for role in value
    )


def _direct(value: object) -> bool:
    if not isinstance(value, Direct):
        return value is None
    return is_plain_function(value.when) and (value.limit is None or _count(value.limit)) and _span(value.per)


_Rule = tuple[Callable[[Any], bool], str]
_FLAG: _Rule = (lambda value: isinstance(value, bool), "must be True or False")
_SPAN: _Rule = (_span, "must be a timedelta between a millisecond and a century")
_OPTIONAL_SPAN: _Rule = (lambda value: value is None or _span(value), _SPAN[1])
_METHOD: _Rule = (is_plain_function, "is a method of Adapter, so it cannot be async or name anything else")
# A subclass sets these itself, perhaps without calling `Adapter.__init__`.
_ADAPTER_RULES: dict[str, _Rule] = {
    "timeout": _SPAN,
    **dict.fromkeys(("dedupes_for", "absent_after", "watch_for"), _OPTIONAL_SPAN),
    **{name: _METHOD for name, member in vars(Adapter).items() if callable(member) and not name.startswith("_")},
}
_RULES: dict[str, _Rule] = {
    "adapter": (lambda value: isinstance(value, Adapter), "must be an instance of Adapter"),
    "reversible": _FLAG,
    "ttl": _SPAN,
    "max_window": _SPAN,
    "approver_roles": (_roles, f"must be a list of one or more group names, other than {AUDITOR!r}"),
    "description": (lambda value: isinstance(value, str), "must be text"),
    "max_batch": (_count, "must be a positive whole number"),
    "amount": (lambda value: value is None or callable(value), "must be a function"),
    "expire_after": _OPTIONAL_SPAN,
    "direct": (_direct, "must be Direct(when=a plain function, limit=a positive number or None, per=a timedelta)"),
    "draft_schema": (lambda value: value is None or isinstance(value, Mapping), "must be a JSON Schema object"),
    "editor_may_approve": _FLAG,
    "require_requester": _FLAG,
    "require_passkey": _FLAG,
    "concurrency": (lambda value: value is None or _count(value), "must be a positive whole number"),
    "rate": (
        lambda value: value is None or (isinstance(value, Rate) and _count(value.limit, 10_000) and _span(value.per)),
        "must be Rate(a number from 1 to 10,000, per=a timedelta)",
    ),
}

definitions: dict[str, Definition] = {}
"""By name in lower case, since names that differ only in case would be taken for each other."""


def define_action_type(name: str, **options: Unpack[Options]) -> Definition:
    """Make an action type available. A bad definition raises `InvalidActionType`, which stops start-up."""
    known = {field.name: field.default is MISSING for field in fields(Definition) if field.name != "name"}
    for option in options.keys() - known.keys():
        raise InvalidActionType(name, option, "is not an option")
    for option, required in known.items():
        if required and option not in options:
            raise InvalidActionType(name, option, "is required")
    definition = Definition(name=name, **options)
    if definitions.setdefault(name.lower(), definition) is not definition:
        raise InvalidActionType(name, "name", "is already defined", code="duplicate-action-type")
    return definition


def find(name: str) -> Definition | None:
    return definitions.get(name.strip().lower())
