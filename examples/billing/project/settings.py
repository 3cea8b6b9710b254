"""Settings for trying the example on your own machine. They are not for a server."""

from pathlib import Path

import environ

from approvals.conf import BEAT_SCHEDULE

env = environ.Env()
BASE_DIR = Path(__file__).resolve().parents[1]
DATA = Path(env("BILLING_DATA", default=BASE_DIR / "data")).absolute()
DATA.mkdir(mode=0o700, parents=True, exist_ok=True)

# What exactsend adds to a project, besides "approvals" in INSTALLED_APPS and a line in urls.py.
EXACTSEND_HOME = DATA / "exactsend"
EXACTSEND_URL = f"http://127.0.0.1:{env.int('BILLING_PORT', default=8000)}"
CELERY_BEAT_SCHEDULE = BEAT_SCHEDULE
TEST_RUNNER = "exactsend.testing.Runner"

DATABASES = {"default": env.db(default=f"sqlite:///{DATA / 'db.sqlite3'}") | {"ATOMIC_REQUESTS": True}}
if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["OPTIONS"] = {"transaction_mode": "IMMEDIATE", "timeout": 60}

if not (CELERY_BROKER_URL := env("CELERY_BROKER_URL", default="")):
    # A folder stands in for Redis, so that there is nothing else to start.
    CELERY_BROKER_URL = "localhost"
    CELERY_BROKER_TRANSPORT = "exactsend.spool:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"folder": str(DATA / "spool")}
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_BEAT_SCHEDULER = "celery.beat:Scheduler"

DEBUG = True
SECRET_KEY = "only for the example"
ROOT_URLCONF = "project.urls"
STATIC_URL = "static/"
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "approvals",
    "billing",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # Only because the example may run from a checkout. The wheel carries these templates inside the app.
        "DIRS": [BASE_DIR.parent.parent / "templates"],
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
