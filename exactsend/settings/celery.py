"""Celery only wakes workers: the database holds the queue, so a lost message costs time and nothing else."""

from exactsend.settings.environment import env

CELERY_BROKER_URL = env.str("CELERY_BROKER_URL", default="").strip() or "memory://"
CELERY_TASK_IGNORE_RESULT = True
