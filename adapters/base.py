"""The contract between exactsend and a provider. The docstrings say which method may have an effect."""

import inspect
import time
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Protocol

import rfc8785

Envelope = Mapping[str, Any]


class InvalidDraft(Exception):
    """From `render`: the provider cannot carry this. `path` names the field, as in `draft.cc.1` or `target`."""

    def __init__(self, message: str, *, path: str = "draft") -> None:
        super().__init__(message)
        self.path = path


class InvalidAdapter(ValueError):
    """An adapter was given an argument that it cannot work with."""

    def __init__(self, argument: str, problem: str) -> None:
        super().__init__(f"invalid-action-type: adapter.{argument}: {problem}")


class ActionDenied(Exception):
    """From `validate`: the action must not happen. The message is shown to the proposer and to approvers."""


class NotSent(Exception):
    """From `send`: it is certain that nothing took effect, and another try may succeed."""

    def __init__(self, message: str, *, retry_after: timedelta | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Refused(Exception):
    """From `send`: it is certain that nothing took effect, and the provider will not change its mind."""


class CannotTell(Exception):
    """From `send`, `recover` or `verify`: the outcome is open. Any unexpected exception means the same."""

    def __init__(self, message: str, *, retry_after: timedelta | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@dataclass(frozen=True)
class Action:
    """What was proposed. Fractions in `draft` are `Decimal`, and `key` is the execution key."""

    type: str
    target: str
    draft: Mapping[str, Any]
    key: str
    proposer: str
    requested_by: str | None = None
    drafted_at: int = 0
    """When this revision was written, in epoch milliseconds, so that `render` needs no clock."""
    unfinished: Callable[[Sequence[str]], Sequence["Action"]] = field(
        default=lambda targets: (), repr=False, compare=False
    )
    """Other actions on these targets, through the same kind of adapter, that are ahead of this one and may land."""


@dataclass(frozen=True)
class Rendered:
    """The exact bytes, and all else that decides where and how they go. Neither may hold a secret.

    The envelope holds strings, booleans, safe integers, lists and objects. Its `kind` picks the console's preview.
    """

    payload: bytes
    envelope: Envelope

    def __post_init__(self) -> None:
        if not isinstance(self.payload, bytes) or not isinstance(self.envelope, Mapping):
            raise TypeError("Rendered takes the payload as bytes, and the envelope as a dict")


@dataclass(frozen=True)
class Deadline:
    """The end of one attempt or hook, on the monotonic clock."""

    at: float

    @classmethod
    def after(cls, timeout: timedelta) -> "Deadline":
        return cls(time.monotonic() + timeout.total_seconds())

    def remaining(self) -> float:
        """Seconds left, never below zero."""
        return max(0.0, self.at - time.monotonic())


@dataclass(frozen=True)
class Send:
    """One approved action, as `send`, `recover` and `verify` see it."""

    action: Action
    payload: bytes = field(repr=False)
    envelope: Envelope
    key: str
    deadline: Deadline
    journal: MutableMapping[str, str] = field(default_factory=dict)
    """Provider references. Each is durable once assigned, so `recover` can read it after a crash."""
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    """What `Adapter.credentials` returned for this attempt."""
    provider_ref: str | None = None
    """For `verify`: the reference from `send` or `recover`."""
    bounds_open: Callable[[], bool] = field(default=lambda: True, repr=False, compare=False)

    def last_check(self) -> None:
        """Call this just before the byte that commits the provider. Raises `NotSent` once it is too late."""
        if not self.bounds_open():
            raise NotSent("The approval or its window ran out before the first byte.")
        if not self.deadline.remaining():
            raise NotSent("The attempt's time was spent before the first byte.")


@dataclass(frozen=True)
class Accepted:
    """The provider has taken the action. `result` is JSON to keep for the proposer."""

    provider_ref: str | None = None
    result: Any = None


@dataclass(frozen=True)
class Absent:
    """The provider shows no trace of the action. That is no proof: the request may still be on its way."""


@dataclass(frozen=True)
class Verdict:
    """Whether the provider's own state agrees with what was approved."""

    verified: bool
    reason: str = ""


class Verifier(Protocol):
    def __call__(self, send: Send, *, replayed: bool) -> Verdict | None: ...


Validator = Callable[[Action], None]
Recoverer = Callable[[Send], Accepted | Absent | None]


class Adapter:
    """A provider. Implement `render` and `send`; the rest is optional. Instances are shared between threads."""

    schema: Mapping[str, Any] = {"type": "object"}
    """JSON Schema of the draft. It is checked before `validate` and `render`."""
    target_help: str = "What the action is aimed at."
    timeout: timedelta = timedelta(seconds=30)
    """Total time for one attempt or one hook."""
    dedupes_for: timedelta | None = None
    """How long the provider ignores a repeat under the same key. Without it, doubt never leads to a repeat."""
    absent_after: timedelta | None = None
    """How long an action in doubt must stay absent to count as failed."""
    watch_for: timedelta | None = None
    """How long the provider can change its mind, and so how long `verify` keeps running."""

    # Not `_validate` and so on, which a subclass may well use for helpers of its own.
    _given_validate: Validator | None = None
    _given_recover: Recoverer | None = None
    _given_verify: Verifier | None = None

    def __init__(
        self,
        *,
        timeout: timedelta | None = None,
        absent_after: timedelta | None = None,
        watch_for: timedelta | None = None,
        validate: Validator | None = None,
        recover: Recoverer | None = None,
        verify: Verifier | None = None,
    ) -> None:
        for name, span in {"timeout": timeout, "absent_after": absent_after, "watch_for": watch_for}.items():
            if span is not None:
                setattr(self, name, positive_span(name, span))
        for name, hook in {"validate": validate, "recover": recover, "verify": verify}.items():
            if hook is not None and not is_plain_function(hook):
                raise InvalidAdapter(name, "must be a function, and not async")
        self._given_validate, self._given_recover, self._given_verify = validate, recover, verify

    def has(self, hook: str) -> bool:
        """Whether `validate`, `recover` or `verify` does anything here."""
        return getattr(type(self), hook) is not getattr(Adapter, hook) or getattr(self, f"_given_{hook}") is not None

    def validate(self, action: Action) -> None:
        """Raise `ActionDenied` if the action must not happen now. May read, never writes."""
        if self._given_validate:
            self._given_validate(action)

    def render(self, action: Action) -> Rendered:
        """Build the bytes to approve, without the network. Raises `InvalidDraft`."""
        raise NotImplementedError

    def points_at(self, action: Action, envelope: Envelope) -> bool:
        """Whether this adapter, as configured now, still sends where the approved envelope says."""
        # Compared as it is stored, where a tuple has become a list.
        return rfc8785.dumps(dict(self.render(action).envelope)) == rfc8785.dumps(dict(envelope))

    @property
    def fetches_credentials(self) -> bool:
        """Whether `credentials` may block, and so must be held to `timeout`."""
        return type(self).credentials is not Adapter.credentials

    def credentials(self) -> Mapping[str, str]:
        """Fetch the secrets for one attempt or look-up. Their values are removed from every message."""
        return {}

    def secrets(self) -> Sequence[str]:
        """Configured secrets, to remove from messages even where `credentials` has not run."""
        return ()

    def send(self, send: Send) -> Accepted:
        """Transmit `send.payload` once, unchanged. The only method with an effect.

        Raise `NotSent` or `Refused` only with proof that nothing happened. Anything else counts as doubt.
        """
        raise NotImplementedError

    def recover(self, send: Send) -> Accepted | Absent | None:
        """Ask the provider what became of an attempt in doubt. Only reads. `None` means "cannot tell"."""
        return self._given_recover(send) if self._given_recover else None

    def verify(self, send: Send, *, replayed: bool) -> Verdict | None:
        """Compare the provider's own state with what was approved. Only reads. `None` means "cannot tell"."""
        return self._given_verify(send, replayed=replayed) if self._given_verify else None

    def amount(self, action: Action) -> tuple[int, str] | None:
        """The money at stake, as ISO 4217 minor units and a currency code, unless the type says otherwise."""
        return None

    def where_to_look(self, key: str, envelope: Envelope) -> str:
        """Tell a person how to find out at the provider whether the action happened."""
        return f"Search the provider's records for the key {key}."


def is_plain_function(value: object) -> bool:
    """An async check would never run, and the coroutine that it returns would pass for a yes."""
    return callable(value) and not inspect.iscoroutinefunction(value)


def positive_span(argument: str, value: object) -> timedelta:
    if not isinstance(value, timedelta) or value <= timedelta(0):
        raise InvalidAdapter(argument, "must be a positive timedelta")
    return value
