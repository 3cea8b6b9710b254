"""The ordinary settings, with the arrivals page, and on PostgreSQL with a schema that holds nothing else."""

from pathlib import Path
from typing import Any, cast

from exactsend.settings import *
from exactsend.settings import CELERY_TASK_DEFAULT_QUEUE, DATABASES, TEMPLATES

ROOT_URLCONF = "exactsend.demo.urls"
cast("Any", TEMPLATES[0])["DIRS"].insert(0, Path(__file__).with_name("templates"))

# The schema has the same name as the queue.
if "postgresql" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["OPTIONS"]["options"] = f"-c search_path={CELERY_TASK_DEFAULT_QUEUE}"
