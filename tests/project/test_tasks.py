from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session

from exactsend.celery import app


def test_beat_schedules_only_tasks_that_exist():
    app.loader.import_default_modules()
    assert {entry["task"] for entry in app.conf.beat_schedule.values()} <= set(app.tasks)


def test_expired_sessions_are_cleared(db):
    for seconds in (-1, 3600):
        session = SessionStore()
        session.set_expiry(seconds)
        session.save()
    app.loader.import_default_modules()
    app.tasks["exactsend.clear_sessions"].run()
    assert Session.objects.count() == 1
