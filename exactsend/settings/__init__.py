"""Django's settings, read from the environment. docs/settings.md describes each variable."""

from pathlib import Path

from approvals.conf import DEFAULT_MAX_PENDING
from exactsend.settings import signin
from exactsend.settings.celery import *
from exactsend.settings.database import *
from exactsend.settings.environment import EXACTSEND_HOME as EXACTSEND_HOME
from exactsend.settings.environment import SECRET_KEY as SECRET_KEY
from exactsend.settings.environment import json_object, number, text
from exactsend.settings.logs import *
from exactsend.settings.signin import *
from exactsend.settings.web import *

DEBUG = False

EXACTSEND_ACTIONS = text("EXACTSEND_ACTIONS") or None
EXACTSEND_MAX_PENDING = number("EXACTSEND_MAX_PENDING", DEFAULT_MAX_PENDING)
EXACTSEND_RETENTION_DAYS = number("EXACTSEND_RETENTION_DAYS", 365) if text("EXACTSEND_RETENTION_DAYS") else None
EXACTSEND_CHECKPOINT_STORAGE = json_object("EXACTSEND_CHECKPOINT_STORAGE")
EXACTSEND_METRICS_TOKEN = text("EXACTSEND_METRICS_TOKEN")

INSTALLED_APPS = [
    # Ours come first, so that their templates win over the admin's and the sign-in apps'.
    "exactsend",
    "approvals",
    *signin.SIGNIN_APPS,
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]

MIDDLEWARE = [
    "exactsend.middleware.ProbeShortcut",
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.common.CommonMiddleware",
    "exactsend.middleware.ApiShortcut",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "approvals.console.frame.content_security_policy",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    *signin.SIGNIN_MIDDLEWARE,
]

ROOT_URLCONF = "exactsend.urls"
WSGI_APPLICATION = "exactsend.wsgi.application"

# A checkout keeps the templates at its top; a wheel carries them inside `approvals`.
_CHECKOUT = Path(__file__).resolve().parents[2]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_CHECKOUT / "templates"] if (_CHECKOUT / "templates" / "approvals").is_dir() else [],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    },
]

TIME_ZONE = "UTC"
USE_I18N = False
