"""The console on an `AdminSite` other than Django's default one."""

from importlib import import_module

from django.apps import apps
from django.contrib import admin


def add_console(site: admin.AdminSite) -> None:
    """Call it before `site.urls` is read."""
    import_module("approvals.admin")  # `SimpleAdminConfig` does not.
    for model in apps.get_app_config("approvals").get_models():
        if admin.site.is_registered(model) and not site.is_registered(model):
            site.register(model, type(admin.site.get_model_admin(model)))
