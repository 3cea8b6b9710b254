"""The Celery app: `celery -A exactsend worker`, `celery -A exactsend beat`."""

import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "exactsend.settings")

app = Celery("exactsend")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
# The current app is kept per thread. Without a default, other threads would publish to Celery's own default broker.
app.set_default()
