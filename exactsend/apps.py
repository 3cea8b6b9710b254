from importlib import import_module

from django.apps import AppConfig
from django.core.signals import request_started

from exactsend.database import drop_dead_connections


class ExactsendConfig(AppConfig):
    name = "exactsend"

    def ready(self) -> None:
        # Not in the package's __init__: importing `exactsend.actions` in another project must not load our Celery app.
        import_module("exactsend.celery")
        request_started.connect(drop_dead_connections)
