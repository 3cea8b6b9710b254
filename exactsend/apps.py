from importlib import import_module

from django.apps import AppConfig


class ExactsendConfig(AppConfig):
    name = "exactsend"

    def ready(self) -> None:
        # Not in the package's __init__: importing `exactsend.actions` in another project must not load our Celery app.
        import_module("exactsend.celery")
