"""Addresses in replies and pages. Reversing one costs as much as a query, so each route is reversed once."""

from functools import cache
from uuid import UUID

from django.conf import settings
from django.urls import get_script_prefix, reverse

from approvals import conf

_ANY_ID = str(UUID(int=0))


@cache
def _reversed(route: str, args: tuple[str, ...], *_varies_with: str) -> str:
    return reverse(route, args=args)


def _path(route: str, *args: str) -> str:
    return _reversed(route, args, settings.ROOT_URLCONF, get_script_prefix())


def _url(route: str, *args: str) -> str:
    return conf.public_url() + _path(route, *args)


def review_path(proposal_id: UUID) -> str:
    return _path("admin:approvals_proposal_change", _ANY_ID).replace(_ANY_ID, str(proposal_id))


def review(proposal_id: UUID) -> str:
    return conf.public_url() + review_path(proposal_id)


def proposal(proposal_id: UUID) -> str:
    return _url("exactsend-api:proposal", _ANY_ID).replace(_ANY_ID, str(proposal_id))


def reference(anchor: str) -> str:
    return f"{_url('exactsend-api:reference')}#{anchor}"


def root() -> str:
    return _url("exactsend-api:reference").removesuffix("/docs/")
