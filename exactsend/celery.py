"""The Celery app: `celery -A exactsend worker`, `celery -A exactsend beat`."""

import os
import sys
from typing import Any

from celery import Celery, signals

from exactsend.database import drop_dead_connections, tune_sessions

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "exactsend.settings")

# Celery puts the working folder first on the path, where a stray `adapters/` or `email.py` would win over the real one.
_path = sys.path.copy()
app = Celery("exactsend")
sys.path[:] = _path

app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
# The current app is kept per thread. Without a default, other threads would publish to Celery's own default broker.
app.set_default()

signals.worker_init.connect(tune_sessions)
signals.task_prerun.connect(drop_dead_connections)
signals.task_postrun.connect(drop_dead_connections)


@signals.setup_logging.connect
def keep_djangos_logging(**_: Any) -> None:
    """Celery leaves logging alone when this signal has a receiver."""
