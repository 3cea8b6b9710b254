"""The product's settings, in a home folder of this process's own. DATABASE_URL selects PostgreSQL."""

import os
import tempfile

_home = tempfile.TemporaryDirectory(prefix="exactsend-test-", ignore_cleanup_errors=True)
for _name in [name for name in os.environ if name.startswith("EXACTSEND_")]:
    del os.environ[_name]
os.environ["EXACTSEND_HOME"] = _home.name

from exactsend.settings import *  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A file, because threads that share an in-memory database do not race as processes do.
    DATABASES["default"]["TEST"] = {"NAME": str(EXACTSEND_HOME / "test.sqlite3")}

CELERY_BROKER_URL = "memory://"
CELERY_BROKER_TRANSPORT = "memory"
# Celery prefers this variable to any setting. Tests of real processes find the broker under the other name.
if _broker := os.environ.pop("CELERY_BROKER_URL", None):
    os.environ["TEST_BROKER_URL"] = _broker

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Look static files up on demand, since each test client would otherwise index them all.
WHITENOISE_AUTOREFRESH = True
