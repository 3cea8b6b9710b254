"""Accounts and their roles. Every change is an event under `person:ID`.

`User` is whatever AUTH_USER_MODEL names. It must have the fields that Django's admin and permissions need.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import Q

from approvals import registry, sql
from approvals.actors import Actor
from approvals.audit import events
from approvals.audit.roles import AUDITOR
from approvals.errors import Refusal
from approvals.lifecycle import authority, fields, names, store
from approvals.models import ActionType

if TYPE_CHECKING:
    from django.contrib.auth.models import User

_LONGEST_ROLE = 150


def find(name: str) -> "User | None":
    """The person of this user name, in any letter case."""
    model = get_user_model()
    name = model.normalize_username(name.strip())
    matches = _holders(name, model.USERNAME_FIELD)
    return next((user for user in matches if user.get_username() == name), matches[0] if matches else None)


def with_email(email: str) -> "list[User]":
    model = get_user_model()
    return _holders(email.strip(), field) if hasattr(model, field := model.get_email_field_name()) else []


def _holders(value: str, field: str) -> "list[User]":
    everyone = get_user_model()._default_manager.order_by("pk")
    if not value or not value.isprintable():
        return []
    if value.isascii():
        return list(everyone.filter(Q((f"{field}__iexact", value))))
    # SQLite folds the case of ASCII letters only.
    return [user for user in everyone.iterator() if fields.same_name(value, str(getattr(user, field) or ""))]


def roles_in_use() -> set[str]:
    """The roles that mean something: those that some action type names, and the auditor's."""
    definitions = [each.mirror for each in registry.definitions.values()]
    definitions += ActionType.objects.values_list("definition", flat=True)
    return {AUDITOR, *(role for definition in definitions for role in definition["approver_roles"])}


def roles_of(user: "User") -> list[str]:
    return sorted(user.groups.values_list("name", flat=True))


def add(name: str, *, email: str = "", roles: Collection[str] = (), admin: bool = False, actor: Actor) -> "User":
    """Make an account that has no password yet."""
    model = get_user_model()
    with _invalid("name"):
        name = model._meta.get_field(model.USERNAME_FIELD).clean(model.normalize_username(name.strip()), None)  # type: ignore[union-attr]
    user = model(**{model.USERNAME_FIELD: name})
    with transaction.atomic():
        _claim(str(name), user, path="name")
        if email := _checked_email(email, user):
            setattr(user, user.get_email_field_name(), email)
        elif hasattr(user, user.get_email_field_name()) and _shares_its_email(user):
            raise Refusal("invalid-field", "Each account needs an email address of its own here.", path="email")
        user.is_staff = True
        user.set_unusable_password()
        user.save()
        record(user, "person.added", actor=actor, email=email)
        set_access(user, roles=roles, admin=admin, actor=actor)
    return user


def set_access(user: "User", *, roles: Collection[str], admin: bool, actor: Actor) -> None:
    """Replace a person's roles, and say whether they administer."""
    wanted = names.resolve(roles, {*roles_in_use(), *Group.objects.values_list("name", flat=True)}, path="roles")
    if any(len(role) > _LONGEST_ROLE or not role.isprintable() for role in wanted):
        raise Refusal("invalid-field", f"A role is at most {_LONGEST_ROLE} printable characters.", path="roles")
    with _changing(user, actor):
        held = roles_of(user)
        given, taken = sorted({*wanted} - {*held}), sorted({*held} - {*wanted})
        if user.pk == actor.user_id and (given or taken or admin != user.is_superuser):
            message = "Nobody changes their own roles. Ask another administrator."
            raise Refusal("role-not-allowed", message)
        if given or taken:
            user.groups.set([Group.objects.get_or_create(name=role)[0] for role in wanted])
            record(user, "person.roles_changed", actor=actor, roles=wanted, given=given, taken=taken)
        if admin != user.is_superuser:
            record(user, "person.promoted" if admin else "person.demoted", actor=actor)
        user.is_staff, user.is_superuser = True, admin
        user.save(update_fields=["is_staff", "is_superuser"])
        if taken or AUDITOR in given:
            store.recheck(authority.resting_on([user.pk]))


def set_active(user: "User", *, active: bool, actor: Actor) -> None:
    """Deactivating ends a person's sessions, drops their unspent votes and cancels what they proposed."""
    if user.pk == actor.user_id:
        raise Refusal("role-not-allowed", "Another administrator must deactivate you.")
    with _changing(user, actor):
        if user.is_active != active:
            user.is_active = active
            user.save(update_fields=["is_active"])
            record(user, "person.reactivated" if active else "person.deactivated", actor=actor)
            store.recheck(authority.resting_on([user.pk]))


def set_email(user: "User", email: str, *, actor: Actor) -> None:
    """For the command line only: whoever controls the address can reset the password."""
    with _changing(user, actor):
        if (email := _checked_email(email, user)) != Actor.person(user).email:
            setattr(user, user.get_email_field_name(), email)
            user.save(update_fields=[user.get_email_field_name()])
            record(user, "person.email_changed", actor=actor, email=email)


def set_password(user: "User", password: str | None, *, actor: Actor) -> None:
    """For the person themselves and the command line only. `None` leaves them without one."""
    if password is not None:
        with _invalid("password"):
            validate_password(password, user)
    user.set_password(password)
    with transaction.atomic():
        user.save(update_fields=["password"])
        record(user, "person.password_removed" if password is None else "person.password_set", actor=actor)


def record(user: "User", event: str, *, actor: Actor, **data: Any) -> None:
    events.append(subject(user.pk), event, actor=actor, person=user.get_username(), **data)


def subject(user_id: object) -> str:
    return f"person:{user_id}"


def _checked_email(email: str, user: "User") -> str:
    if email := email.strip():
        with _invalid("email"):
            validate_email(email)
            if len(email) > fields.LONGEST["requested_by"]:
                raise ValidationError("It is too long.")
        if not hasattr(user, field := user.get_email_field_name()):
            raise Refusal("invalid-field", "Accounts have no email address here.", path="email")
        if field == user.USERNAME_FIELD and not fields.same_name(email, user.get_username()):
            raise Refusal(
                "invalid-field", "The email address is the user name here, so they cannot differ.", path="email"
            )
        _claim(email, user, path="email")
    return email


def _shares_its_email(user: "User") -> bool:
    """Whether a new account's empty address would break a model's own rule that addresses are unique."""
    field = user.get_email_field_name()
    try:
        user.validate_unique(exclude={each.name for each in user._meta.fields} - {field})
    except ValidationError:
        return True
    return False


def _claim(name: str, user: "User", *, path: str) -> None:
    """Names and addresses share one space, since `requested_by` and the sign-in form take either."""
    sql.lock_name("people")
    if other := next((each for each in (find(name), *with_email(name)) if each and each.pk != user.pk), None):
        raise Refusal("invalid-field", f"{name} already belongs to the account {other.get_username()}.", path=path)


@contextmanager
def _changing(user: "User", actor: Actor) -> Iterator[None]:
    with transaction.atomic():
        # One lock for all, so that two administrators cannot remove each other and leave nobody.
        sql.lock_name("people")
        administrators = get_user_model()._default_manager.filter(is_active=True, is_superuser=True)
        if actor.kind != "system" and not administrators.filter(pk=actor.user_id).exists():
            raise Refusal("role-not-allowed", "Only an administrator changes accounts.")
        user.refresh_from_db()
        yield


@contextmanager
def _invalid(path: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise Refusal("invalid-field", f"The {path} is not valid. {' '.join(error.messages)}", path=path) from None
