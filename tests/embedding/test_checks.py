import re
from types import SimpleNamespace

import pytest
from celery import Celery
from django.contrib.auth.models import Group
from django.core.checks import run_checks
from django.db import connections
from psycopg import IsolationLevel

from approvals import checks
from approvals.conf import BEAT_SCHEDULE
from tests.embedding.conftest import ROOT

urlpatterns = []


def found():
    messages = run_checks(tags=["approvals"])
    assert all(message.hint for message in messages)
    return sorted(message.id.removeprefix("approvals.") for message in messages)


class Replica:
    def db_for_read(self, model, **hints):
        return "replica"


class OnlyOthers:
    def db_for_read(self, model, **hints):
        return None if model._meta.app_label == "approvals" else "replica"


def test_our_own_project_passes():
    assert found() == []


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"EXACTSEND_HOME": None}, ["E001"]),
        ({"EXACTSEND_HOME": "~/keys"}, ["E001"]),
        ({"EXACTSEND_HOME": "/srv/media/keys", "MEDIA_ROOT": "/srv/media"}, ["E002"]),
        ({"EXACTSEND_HOME": "/srv/keys"}, ["E003"]),
        *(({"EXACTSEND_URL": url}, ["E004"]) for url in ("", None, "shop.test", "https://shop.test/admin", "http://[")),
        ({"EXACTSEND_URL": "HTTPS://Shop.test/"}, []),
        ({"ROOT_URLCONF": __name__}, ["E005", "W001"]),
        ({"TEMPLATES": []}, ["E006"]),
        ({"DATABASE_ROUTERS": [Replica()]}, ["E013"]),
        ({"DATABASE_ROUTERS": [OnlyOthers()]}, []),
    ],
)
def test_a_setting_is_named(settings, changes, expected):
    for name, value in changes.items():
        setattr(settings, name, value)
    assert found() == expected


def test_templates_need_the_request(settings):
    settings.TEMPLATES = [settings.TEMPLATES[0] | {"OPTIONS": {}}]
    assert found() == ["E007"]


def test_a_user_model_needs_groups_and_flags(monkeypatch):
    monkeypatch.setattr(checks, "get_user_model", lambda: Group)
    assert found() == ["E008"]


@pytest.mark.parametrize(
    ("vendor", "changes", "expected"),
    [
        ("mysql", {}, ["E009"]),
        ("sqlite", {}, ["E010"]),
        ("sqlite", {"OPTIONS": {"transaction_mode": "immediate"}}, []),
        (
            "sqlite",
            {"OPTIONS": {"transaction_mode": "IMMEDIATE", "init_command": "PRAGMA synchronous = normal"}},
            ["E012"],
        ),
        ("postgresql", {"OPTIONS": {"isolation_level": IsolationLevel.SERIALIZABLE}}, ["E011"]),
        ("postgresql", {"OPTIONS": {"options": "-c synchronous_commit=off"}}, ["E012"]),
        ("postgresql", {"OPTIONS": {"options": "-c synchronous_commit=on"}}, []),
        ("postgresql", {"AUTOCOMMIT": False}, ["E012"]),
    ],
)
def test_an_unsafe_database_is_named(monkeypatch, vendor, changes, expected):
    options = connections["default"].settings_dict | {"OPTIONS": {}} | changes
    database = SimpleNamespace(vendor=vendor, display_name=vendor, settings_dict=options)
    monkeypatch.setattr(checks, "connections", {"default": database})
    assert found() == expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"broker_url": None}, ["E014"]),
        ({"beat_schedule": {"mine": {"task": "mine"}, "sweep": BEAT_SCHEDULE["approvals.sweep"]}}, ["E015"]),
        ({"task_always_eager": True}, ["W002"]),
        ({"result_backend": "cache+memory://"}, []),
        ({"result_backend": "cache+memory://", "task_store_errors_even_if_ignored": True}, ["W003"]),
        ({"task_soft_time_limit": 30}, []),
        ({"task_time_limit": 1800}, ["W004"]),
        ({"task_time_limit": 1800, "task_routes": {"approvals.*": {"queue": "approvals"}}}, []),
    ],
)
def test_an_unfit_celery_app_is_named(monkeypatch, changes, expected):
    app = Celery(set_as_current=False, fixups=[])
    app.conf.update({"broker_url": "memory://", "beat_schedule": BEAT_SCHEDULE} | changes)
    monkeypatch.setattr(checks, "current_app", app)
    monkeypatch.setattr(checks, "in_test_run", lambda: False)
    assert found() == expected


def test_pypis_adapters_is_named(monkeypatch, tmp_path):
    (tmp_path / "adapters-1.3.0.dist-info").mkdir()
    monkeypatch.setattr(checks, "__file__", str(tmp_path / "approvals/checks.py"))
    assert found() == ["E016"]


def test_every_check_is_documented():
    ids = [
        set(re.findall(r"\b[EW]0\d\d\b", (ROOT / name).read_text()))
        for name in ("approvals/checks.py", "docs/django.md")
    ]
    assert ids[0] == ids[1]
