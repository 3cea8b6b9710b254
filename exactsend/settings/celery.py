"""Celery only wakes workers: the database holds the queue, so a lost message costs time and nothing else."""

import os
import sys
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from kombu.utils.url import parse_url

from approvals.conf import BEAT_SCHEDULE
from exactsend.settings.environment import EXACTSEND_HOME, text

# A broker that accepts a connection and never answers would otherwise block a publisher for ever.
_REDIS = {"max_retries": 0, "socket_timeout": 2, "socket_connect_timeout": 1, "ack_emulation": False}
_AMQP = {"max_retries": 0, "read_timeout": 2, "write_timeout": 2}
_OPTIONS: dict[str, dict[str, Any]] = {"redis": _REDIS, "rediss": _REDIS, "amqp": _AMQP, "amqps": _AMQP}


def _transport_options(url: str) -> dict[str, Any]:
    try:
        return _OPTIONS[parse_url(url)["transport"]]
    except (KeyError, ValueError):
        # The message leaves the URL out, since it may hold a password.
        raise ImproperlyConfigured(
            "CELERY_BROKER_URL must look like redis://HOST:6379/0 or amqp://USER:PASSWORD@HOST:5672/VHOST "
            "(rediss:// and amqps:// for TLS). Leave it unset to run with no broker server."
        ) from None


if CELERY_BROKER_URL := text("CELERY_BROKER_URL"):
    # Celery reads the variable itself, in preference to the setting.
    os.environ["CELERY_BROKER_URL"] = CELERY_BROKER_URL
    CELERY_BROKER_TRANSPORT_OPTIONS = _transport_options(CELERY_BROKER_URL)
else:
    os.environ.pop("CELERY_BROKER_URL", None)
    CELERY_BROKER_URL = "localhost"
    CELERY_BROKER_TRANSPORT = "exactsend.spool:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"folder": str(EXACTSEND_HOME / "spool")}

CELERY_BROKER_CONNECTION_TIMEOUT = 2
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CHANNEL_ERROR_RETRY = True

CELERY_TASK_DEFAULT_QUEUE = text("EXACTSEND_QUEUE", "exactsend")
CELERY_TASK_IGNORE_RESULT = True
# The retry replaces a dead AMQP connection. Without one, beat never publishes again once RabbitMQ has restarted.
CELERY_TASK_PUBLISH_RETRY_POLICY = {"max_retries": 1, "interval_start": 0, "interval_step": 0}

# Tasks are short. Sends run on the dispatcher's own threads.
CELERY_WORKER_POOL = "threads"
CELERY_WORKER_CONCURRENCY = 8
# No limit: with one, the threads pool stalls for up to two seconds whenever it is reached.
CELERY_WORKER_PREFETCH_MULTIPLIER = 0
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
# Celery would close the database connection around every task. exactsend.celery drops only dead ones.
CELERY_DB_REUSE_MAX = sys.maxsize

# Due times are in the database, so beat needs no file of its own.
CELERY_BEAT_SCHEDULE = BEAT_SCHEDULE | {"tidy": {"task": "exactsend.tidy", "schedule": 3600}}
CELERY_BEAT_SCHEDULER = "celery.beat:Scheduler"
