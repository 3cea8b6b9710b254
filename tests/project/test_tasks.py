import pytest
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.db import connection

from exactsend import tasks
from exactsend.celery import app


def test_beat_schedules_only_tasks_that_exist():
    app.loader.import_default_modules()
    assert {entry["task"] for entry in app.conf.beat_schedule.values()} <= set(app.tasks)


def test_expired_sessions_are_cleared(db):
    for seconds in (-1, 3600):
        session = SessionStore()
        session.set_expiry(seconds)
        session.save()
    tasks.tidy.run()
    assert Session.objects.count() == 1


@pytest.mark.parametrize(("stored", "analysed"), [(1, False), (2, True)])
def test_sqlite_gets_statistics_only_once_they_mean_something(gate, monkeypatch, stored, analysed):
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL gathers its own.")
    monkeypatch.setattr(tasks, "ENOUGH_TO_ANALYSE", 2)
    gate.define()
    for number in range(stored):
        gate.propose(target=str(number))
    tasks.tidy.run()
    with connection.cursor() as cursor:
        assert bool(cursor.execute("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_stat1'").fetchall()) == analysed
        cursor.execute("DROP TABLE IF EXISTS sqlite_stat1")
