"""Django's settings, read from the environment. docs/settings.md describes each variable."""

from pathlib import Path

from exactsend.settings import signin
from exactsend.settings.celery import *
from exactsend.settings.database import *
from exactsend.settings.environment import EXACTSEND_HOME as EXACTSEND_HOME
from exactsend.settings.environment import env, secret_key
from exactsend.settings.signin import *
from exactsend.settings.web import *

DEBUG = False
SECRET_KEY = secret_key()

EXACTSEND_ACTIONS = env.str("EXACTSEND_ACTIONS", default="") or None
EXACTSEND_MAX_PENDING = env.int("EXACTSEND_MAX_PENDING", default=10_000)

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
    "rest_framework",
    "drf_spectacular",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.common.CommonMiddleware",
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
