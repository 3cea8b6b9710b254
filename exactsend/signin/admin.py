"""Our pages for people take the place of Django's and allauth's, in which an administrator can take any account."""

from importlib import import_module

from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import User

from approvals.console import frame
from approvals.console.administration import pages
from exactsend.signin import directory

for app in apps.get_app_configs():
    if app.name in ("django.contrib.auth", "allauth.account", "allauth.mfa", "allauth.socialaccount"):
        import_module(f"{app.name}.admin")
        admin.site.unregister([model for model in app.get_models() if admin.site.is_registered(model)])

pages.register(
    User,
    "People",
    {
        "changelist": ("", directory.everyone),
        "invite": ("invite/", directory.invite),
        "change": ("<int:user_id>/change/", directory.person),
    },
)
frame.add_to_menu("Your account", "mfa_index")
