from importlib import import_module

from django.apps import AppConfig
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.files.storage import storages
from django.core.signals import request_started

from exactsend.database import drop_dead_connections


class ExactsendConfig(AppConfig):
    name = "exactsend"

    def ready(self) -> None:
        # Not in the package's __init__: importing `exactsend.actions` in another project must not load our Celery app.
        import_module("exactsend.celery")
        request_started.connect(drop_dead_connections)
        _check_checkpoint_storage()


def _check_checkpoint_storage() -> None:
    """Otherwise a mistake would show only when the first send is held up by it."""
    if (entry := settings.EXACTSEND_CHECKPOINT_STORAGE) is None:
        return
    try:
        storages.create_storage(entry)
    except Exception as error:
        # Each backend has errors of its own, whose text may quote a credential.
        raise ImproperlyConfigured(
            "EXACTSEND_CHECKPOINT_STORAGE must name an installed BACKEND and OPTIONS that it takes "
            f"({type(error).__name__})."
        ) from None
