"""Django projects that are not ours, each in processes of its own."""

import os
import re
import shutil
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.servers import Installation, new_installation

ROOT = Path(__file__).parents[2]
# CI points TEST_PROGRAM at a copy installed outside the checkout.
INSTALLED = "TEST_PROGRAM" in os.environ
PYTHON = str(Path(os.environ["TEST_PROGRAM"]).with_name("python")) if INSTALLED else sys.executable


class Project:
    """It borrows an installation's port, database, broker and log, but runs its own commands."""

    def __init__(self, installation: Installation):
        self.installation, self.folder, self.url = installation, installation.folder, installation.url
        self.env = {name: value for name, value in installation.env.items() if not name.startswith("EXACTSEND_")}

    def run(self, *words, python=PYTHON, stdin="", check=True):
        result = subprocess.run(
            [python, *words], env=self.env, cwd=self.folder, input=stdin, capture_output=True, text=True
        )
        assert bool(result.returncode) != check, result.stdout + result.stderr
        return result.stdout + result.stderr

    def manage(self, *words, **options):
        return self.run("manage.py", *words, **options)

    def append(self, name, text):
        with (self.folder / name).open("a") as file:
            file.write(f"\n{text}\n")

    @contextmanager
    def running(self, *words):
        with self.installation.log_file.open("ab") as log:
            process = subprocess.Popen(
                [PYTHON, *words], env=self.env, cwd=self.folder, stdout=log, stderr=log, start_new_session=True
            )
        self.installation.process = process
        try:
            yield process
        finally:
            self.installation.process = process
            self.installation.kill()


def documented(page):
    """The page's Python blocks, each under the name of the file that its first line gives."""
    return re.findall(r"```python\n# (\S+)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture
def empty(tmp_path):
    with new_installation(tmp_path / "project") as installation:
        yield Project(installation)


@pytest.fixture
def shop(empty):
    """What `startproject` and the docs give, but for where the database and the broker are."""
    empty.run("-m", "django", "startproject", "shop", ".")
    (empty.folder / "support").mkdir()
    empty.append("support/__init__.py", "")
    for name, code in documented("django.md") + documented("testing.md"):
        empty.append(name, re.sub(r', broker="[^"]*"', "", code))
    settings = f"""
INSTALLED_APPS += ["support"]
EXACTSEND_URL = {empty.url!r}
TEMPLATES[0]["DIRS"] = {[] if INSTALLED else [str(ROOT / "templates")]}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
CELERY_TASK_DEFAULT_QUEUE = "test-{uuid.uuid4().hex}"
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
import environ
if "DATABASE_URL" in environ.Env():
    DATABASES["default"] = environ.Env().db()
if "CELERY_BROKER_URL" not in environ.Env():
    CELERY_BROKER_URL, CELERY_BROKER_TRANSPORT = "localhost", "exactsend.spool:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {{"folder": str(BASE_DIR / "spool")}}
"""
    empty.append("shop/settings.py", settings)
    return empty


@pytest.fixture
def unusual_shop(shop):
    """The same, with every choice that differs from our own project's."""
    for source in (Path(__file__).parent / "host").glob("*.py"):
        shutil.copy(source, shop.folder / "support" / source.name.replace("cases_", "test_"))
    settings = """
AUTH_USER_MODEL, USE_TZ, TIME_ZONE = "support.Member", False, "Asia/Kolkata"
DATABASES["default"]["ATOMIC_REQUESTS"] = True
LANGUAGE_CODE, USE_THOUSAND_SEPARATOR = "de", True
MIDDLEWARE += ["django.contrib.auth.middleware.LoginRequiredMiddleware"]
CELERY_RESULT_BACKEND = "cache+memory://"
REST_FRAMEWORK = {"DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAdminUser"], "PAGE_SIZE": 1}
"""
    shop.append("shop/settings.py", settings)
    shop.append("shop/urls.py", "from shop.admin import office\nurlpatterns[0] = path('back/office/', office.urls)")
    shop.append("shop/admin.py", "from support.models import Member\noffice.register(Member)")
    shop.manage("makemigrations", "support")
    return shop
