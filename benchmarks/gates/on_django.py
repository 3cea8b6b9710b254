"""The least that a team would write itself: one table, two DRF views and a Celery task."""

import os
import sys

import django
import urllib3
from celery import Celery
from django.conf import settings
from psycopg.conninfo import conninfo_to_dict

database = conninfo_to_dict(os.environ["DATABASE_URL"])
settings.configure(
    SECRET_KEY="benchmark",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": database.pop("dbname"),
            "OPTIONS": database,
            "CONN_MAX_AGE": None,
        }
    },
    REST_FRAMEWORK={"DEFAULT_AUTHENTICATION_CLASSES": [], "UNAUTHENTICATED_USER": None},
)
django.setup()

from django.core.wsgi import get_wsgi_application  # noqa: E402
from django.db import connection, models  # noqa: E402
from django.urls import path  # noqa: E402
from rest_framework.decorators import api_view  # noqa: E402
from rest_framework.request import Request  # noqa: E402
from rest_framework.response import Response  # noqa: E402

celery = Celery(broker=os.environ["CELERY_BROKER_URL"])
# Without this, Celery's Django integration closes the database connection around every task.
celery.conf.update(task_ignore_result=True, CELERY_DB_REUSE_MAX=10**9)
http = urllib3.PoolManager(retries=False)


class Action(models.Model):  # noqa: DJ008
    key = models.TextField(primary_key=True)
    body = models.BinaryField()
    status = models.TextField(default="pending")

    class Meta:
        app_label = "gate"


def move(key: str, before: str, after: str) -> bool:
    return bool(Action.objects.filter(key=key, status=before).update(status=after))


@celery.task(name="send")
def send(key: str) -> None:
    if move(key, "approved", "sending"):
        http.request("POST", f"{os.environ['SINK_URL']}/{key}", body=bytes(Action.objects.get(key=key).body))
        move(key, "sending", "sent")


@api_view(["POST"])
def propose(request: Request, key: str) -> Response:
    Action.objects.create(key=key, body=request.body)
    return Response({})


@api_view(["POST"])
def approve(request: Request, key: str) -> Response:
    if move(key, "pending", "approved"):
        send.delay(key)
    return Response({})


urlpatterns = [path("propose/<key>", propose), path("approve/<key>", approve)]
app = get_wsgi_application()

if sys.argv[1:] == ["migrate"]:
    with connection.schema_editor() as editor:
        editor.create_model(Action)
