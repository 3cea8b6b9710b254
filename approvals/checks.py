"""System checks that name whatever a Django project lacks to run the app, or has that would make it unsafe."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from celery import current_app
from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.core import checks, mail
from django.db import DEFAULT_DB_ALIAS, connections, router
from django.template import TemplateDoesNotExist, loader
from django.urls import NoReverseMatch, reverse
from psycopg import IsolationLevel

from approvals import conf

TEST_HOME_PREFIX = "exactsend-test-"

_USER_FIELDS = ("is_active", "is_staff", "is_superuser", "groups")
_LAZY_COMMITS = re.compile(r"synchronous\s*[=(]\s*['\"]?(off|normal|0|1)|synchronous_commit\s*=\s*(off|0|f|n)", re.I)

_Finding = tuple[str, str, str]
"""An id, what is wrong, and what to do. An id that starts with E stops the project's commands."""


def _check(find: Callable[[], Iterator[_Finding]]) -> Callable[..., list[checks.CheckMessage]]:
    def run(app_configs: object = None, **_: Any) -> list[checks.CheckMessage]:
        levels = {"E": checks.ERROR, "W": checks.WARNING}
        return [checks.CheckMessage(levels[code[0]], text, hint, id=f"approvals.{code}") for code, text, hint in find()]

    checks.register(run, "approvals")
    return run


def in_test_run() -> bool:
    """Whether Django's `setup_test_environment` has been called. These are its two documented traces."""
    return hasattr(mail, "outbox") and "testserver" in settings.ALLOWED_HOSTS


@_check
def home() -> Iterator[_Finding]:
    hint = "Set it to the absolute path of a private folder, the same for every process. It will hold the keys."
    if not getattr(settings, "EXACTSEND_HOME", None):
        yield "E001", "EXACTSEND_HOME is not set.", hint
        return
    folder = conf.home()
    served = [Path(root).resolve() for root in (settings.MEDIA_ROOT, settings.STATIC_ROOT) if root]
    if not folder.is_absolute() or folder.is_file():
        yield "E001", f"EXACTSEND_HOME, {folder}, is not the absolute path of a folder.", hint
    elif any(folder.resolve().is_relative_to(root) for root in served):
        yield "E002", "EXACTSEND_HOME is inside MEDIA_ROOT or STATIC_ROOT, so its keys could be downloaded.", hint
    elif in_test_run() and not folder.name.startswith(TEST_HOME_PREFIX):
        yield (
            "E003",
            "These tests would use the real EXACTSEND_HOME and the real broker.",
            "Set TEST_RUNNER = 'exactsend.testing.Runner', or make your own runner a subclass of it.",
        )


@_check
def public_url() -> Iterator[_Finding]:
    try:
        url = urlsplit(conf.public_url())
        is_origin = url.scheme in ("http", "https") and url.hostname and not (url.path or url.query or url.fragment)
    except ValueError:
        is_origin = False
    if not is_origin:
        yield (
            "E004",
            "EXACTSEND_URL is not set to an origin, so links to review pages would lead nowhere.",
            "Set it to where people reach this project, with no path: 'https://shop.example.com'.",
        )


@_check
def urls() -> Iterator[_Finding]:
    if not _is_routed("admin:approvals_proposal_change", UUID(int=0)):
        yield (
            "E005",
            "The review page has no URL.",
            "Add path('admin/', admin.site.urls), under any prefix. For an AdminSite of your own, call "
            "approvals.sites.add_console(site) before using its urls.",
        )
    if not _is_routed("exactsend-api:proposals"):
        yield (
            "W001",
            "The HTTP API has no URL, so tokens and callbacks cannot work.",
            "Add path('api/v1/', include('approvals.api.urls')). Silence this if you only propose from Python.",
        )


def _is_routed(name: str, *args: object) -> bool:
    try:
        return bool(getattr(settings, "ROOT_URLCONF", None) and reverse(name, args=args))
    except NoReverseMatch:
        return False


@_check
def templates() -> Iterator[_Finding]:
    try:
        template: Any = loader.get_template("approvals/base.html")
    except TemplateDoesNotExist:
        yield (
            "E006",
            "The console's templates cannot be found.",
            "Set APP_DIRS to True in TEMPLATES. With an editable install, add the checkout's templates folder to DIRS.",
        )
        return
    if (needed := "django.template.context_processors.request") not in template.backend.engine.context_processors:
        yield "E007", "The console's templates cannot see the request.", f"Add '{needed}' to context_processors."


@_check
def user_model() -> Iterator[_Finding]:
    options = get_user_model()._meta
    present = {field.name for field in options.get_fields()}
    if missing := [name for name in _USER_FIELDS if name not in present]:
        yield (
            "E008",
            f"{options.label} has no database field for {', '.join(missing)}.",
            "Inherit from PermissionsMixin, since a role is a group, and make is_active and is_staff BooleanFields.",
        )


@_check
def database() -> Iterator[_Finding]:
    connection = connections[DEFAULT_DB_ALIAS]
    options = connection.settings_dict["OPTIONS"]
    if connection.vendor not in ("postgresql", "sqlite"):
        yield "E009", f"The default database, {connection.display_name}, is not supported.", "Use PostgreSQL or SQLite."
    if connection.vendor == "sqlite" and str(options.get("transaction_mode")).upper() not in ("IMMEDIATE", "EXCLUSIVE"):
        yield (
            "E010",
            "SQLite's transactions take no lock as they begin, so a click and a worker would make each other fail.",
            "Set DATABASES['default']['OPTIONS'] = {'transaction_mode': 'IMMEDIATE', 'timeout': 60}.",
        )
    if options.get("isolation_level") in (IsolationLevel.REPEATABLE_READ, IsolationLevel.SERIALIZABLE):
        yield (
            "E011",
            "Above READ COMMITTED, a guard would read rows as they were before it took its lock.",
            "Remove isolation_level from the default database's OPTIONS.",
        )
    lazy = _LAZY_COMMITS.search(f"{options.get('init_command')} {options.get('options')}")
    if lazy or not connection.settings_dict["AUTOCOMMIT"]:
        yield (
            "E012",
            "The record that a send has begun could be lost, and the action would then be sent twice.",
            "Leave AUTOCOMMIT on, with SQLite's synchronous at FULL or PostgreSQL's synchronous_commit on.",
        )


@_check
def routers() -> Iterator[_Finding]:
    ours = list(apps.get_app_config("approvals").get_models())
    moved = [model for model in ours if router.db_for_read(model) != DEFAULT_DB_ALIAS]
    moved += [
        model
        for model in (*ours, get_user_model())
        if router.db_for_write(model) != DEFAULT_DB_ALIAS or not router.allow_migrate_model(DEFAULT_DB_ALIAS, model)
    ]
    if moved:
        yield (
            "E013",
            f"A database router moves {moved[0]._meta.label} off the default database.",
            "Route every read and write of the approvals app to 'default', never a replica, and keep users there.",
        )


@_check
def celery() -> Iterator[_Finding]:
    options = current_app.conf
    if not (options.broker_url or options.broker_write_url or options.task_always_eager):
        yield (
            "E014",
            "No Celery app with a broker is loaded, so nothing would be sent.",
            "Set CELERY_BROKER_URL, and import your Celery app in your project's __init__.py.",
        )
        return
    wanted = {name: (entry["task"], entry["args"]) for name, entry in conf.BEAT_SCHEDULE.items()}
    scheduled = [(entry.get("task"), list(entry.get("args") or ())) for entry in options.beat_schedule.values()]
    if missing := [name for name, call in wanted.items() if call not in scheduled]:
        yield (
            "E015",
            f"Celery beat does not run {', '.join(missing)}.",
            "Set CELERY_BEAT_SCHEDULE = {**BEAT_SCHEDULE, **your_own}, with BEAT_SCHEDULE from approvals.conf.",
        )
    if options.task_always_eager and not in_test_run():
        yield (
            "W002",
            "Celery is eager, but approved actions are sent only by a worker or by beat.",
            "Turn task_always_eager off, and run both.",
        )
    if options.result_backend and options.task_store_errors_even_if_ignored:
        yield (
            "W003",
            "The result backend keeps the errors of exactsend's tasks, which may quote content that is later erased.",
            "Turn task_store_errors_even_if_ignored off.",
        )
    if options.task_time_limit and not current_app.amqp.router.lookup_route("approvals.dispatch"):
        yield (
            "W004",
            "A process that Celery kills for a task's time limit takes its sends along, leaving their outcome unknown.",
            "Route 'approvals.*' to a queue with a worker of its own.",
        )


@_check
def name_clash() -> Iterator[_Finding]:
    if any(Path(__file__).parents[1].glob("adapters-*.dist-info")):
        yield (
            "E016",
            "PyPI's unrelated package `adapters` is installed in the same folder as exactsend's own.",
            "Uninstall it and reinstall exactsend. If you need both, run exactsend as a server and use its client.",
        )
