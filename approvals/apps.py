import sys
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from typing import Any

from django.apps import AppConfig
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.migrations.executor import MigrationExecutor
from django.db.models.signals import post_migrate
from django.utils.module_loading import autodiscover_modules

from adapters.base import InvalidAdapter
from approvals import conf

# Importing each of these connects its signal receivers or registers its system checks or tasks.
_LISTENERS = (
    "approvals.audit.receivers",
    "approvals.callbacks.receivers",
    "approvals.checks",
    "approvals.inspection.receivers",
    "approvals.lifecycle.authority",
    "approvals.notifications.receivers",
    "approvals.tasks",
)


class ApprovalsConfig(AppConfig):
    name = "approvals"
    verbose_name = "Approvals"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        post_migrate.connect(_prepare_database, sender=self)
        for module in _LISTENERS:
            import_module(module)
        _load_definitions()


def _load_definitions() -> None:
    path = conf.actions_file()
    if path and not path.is_file():
        raise ImproperlyConfigured(f"EXACTSEND_ACTIONS names {path}, which is not a file.")
    try:
        autodiscover_modules("actions")
        if path:
            _import_file(path)
    except InvalidAdapter as error:
        raise ImproperlyConfigured(str(error)) from error


def _import_file(path: Path) -> None:
    if any(getattr(module, "__file__", None) == str(path.resolve()) for module in list(sys.modules.values())):
        return  # It is an installed app's own `actions` module.
    loader = SourceFileLoader("exactsend_actions", str(path.resolve()))
    spec = spec_from_loader(loader.name, loader)
    assert spec is not None
    loader.exec_module(sys.modules.setdefault(loader.name, module_from_spec(spec)))


def _prepare_database(using: str, **_: Any) -> None:
    from approvals import triggers
    from approvals.lifecycle import govern

    executor = MigrationExecutor(connections[using])
    if using == DEFAULT_DB_ALIAS and not executor.migration_plan(executor.loader.graph.leaf_nodes("approvals")):
        triggers.install(using)
        govern.mirror()
