"""Proposing from Python, where the caller is trusted to say who they are."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser

from approvals import clock
from approvals.actors import SYSTEM, Actor
from approvals.errors import Refusal
from approvals.lifecycle import propose as proposing
from approvals.lifecycle import services
from approvals.models import Proposal


def propose(given: Mapping[str, Any], *, by: object, within: timedelta | None, key: str | None) -> Proposal:
    if within is not None:
        if given["window"] is not None or not isinstance(within, timedelta):
            raise Refusal("invalid-window", "Give either within, as a timedelta, or window.", path="within")
        now = clock.now()
        given = {**given, "window": {"not_before": now, "not_after": now + clock.ms(within)}}
    return proposing.propose(proposing.Submission(given, key), actor=_actor(by)).case.proposal


def _actor(by: object) -> Actor:
    if isinstance(by, AbstractBaseUser) and by.pk is not None and by.is_active:
        return Actor.person(by)
    if not isinstance(by, str):
        raise Refusal("invalid-field", "by must be an active user, or the name of a service.", path="by")
    return Actor.of_service(services.named(by, actor=SYSTEM))
