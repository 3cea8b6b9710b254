from importlib import import_module

from django.apps import AppConfig


class SigninConfig(AppConfig):
    name = "exactsend.signin"

    def ready(self) -> None:
        import_module("exactsend.signin.factors")
