"""Settings as people really type them. Each case loads them afresh, in a process of its own."""

import json
import re
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.servers import Installation

ROOT = Path(__file__).parents[2]
DUMP = """
import json, sys
from django.core.exceptions import ImproperlyConfigured
try:
    from exactsend import settings
except ImproperlyConfigured as error:
    sys.exit(str(error))
print(json.dumps({name: value for name, value in vars(settings).items() if name.isupper()}, default=str))
"""


@pytest.fixture
def load(tmp_path):
    def load(**env):
        env = Installation(tmp_path).env | {"EXACTSEND_URL": ""} | env
        result = subprocess.run([sys.executable, "-c", DUMP], env=env, capture_output=True, text=True)
        return json.loads(result.stdout) if result.returncode == 0 else result.stderr

    return load


def test_with_nothing_set_it_needs_no_server_and_keeps_its_files_private(load, tmp_path):
    settings = load()
    assert settings["DEBUG"] is False
    assert settings["DATABASES"]["default"]["NAME"] == str(tmp_path / "home" / "db.sqlite3")
    assert settings["CELERY_BROKER_TRANSPORT"] == "exactsend.spool:Transport"
    for path in [tmp_path / "home", *(tmp_path / "home").rglob("*")]:
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path


def test_processes_that_start_together_agree_on_the_secret_key(load):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: load()["SECRET_KEY"], range(4)))) == 1


def test_spaces_letter_case_and_line_ends_do_not_matter(load):
    settings = load(
        EXACTSEND_URL=" HTTPS://Approvals.Müller.test:443/\r\n",
        EXACTSEND_MAX_PENDING=" 20_000\r",
        EXACTSEND_ALLOWED_HOSTS="a.test, HTTPS://B.test/; c.test:8443",
        EXACTSEND_PGBOUNCER="Yes",
        DATABASE_URL=" postgresql://u:p%40ss@db.test/gate?sslmode=require\r",
        CELERY_BROKER_URL=" ",
    )
    assert settings["EXACTSEND_URL"] == "https://approvals.xn--mller-kva.test"
    assert settings["EXACTSEND_MAX_PENDING"] == 20_000
    assert {"approvals.xn--mller-kva.test", "a.test", "b.test", "c.test"} < set(settings["ALLOWED_HOSTS"])
    assert settings["SESSION_COOKIE_SECURE"] is settings["CSRF_COOKIE_SECURE"] is True
    database = settings["DATABASES"]["default"]
    assert (database["PASSWORD"], database["OPTIONS"]["sslmode"]) == ("p@ss", "require")
    assert "prepare_threshold" not in database["OPTIONS"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://root:hunter2@db.test/gate"),
        ("DATABASE_URL", "postgres://u:hunter2@db.test"),
        ("DATABASE_URL", "postgres://u:hunter2/x@db.test/gate"),
        ("DATABASE_URL", "postgres://u:hunter2@db.test:port/gate"),
        ("DATABASE_URL", "sqlite://:memory:"),
        ("CELERY_BROKER_URL", "redis://:hunter2@cache.test:port"),
        ("CELERY_BROKER_URL", "cache.test:6379"),
        ("EXACTSEND_URL", "approvals.example.test"),
        ("EXACTSEND_URL", "https://example.test/approvals"),
        ("EXACTSEND_MAX_PENDING", "lots"),
        ("EXACTSEND_RETENTION_DAYS", "0"),
        ("EXACTSEND_CHECKPOINT_STORAGE", "s3://key:hunter2@bucket"),
        ("EXACTSEND_LOG_LEVEL", "loud"),
        ("EXACTSEND_HOME", "/dev/null/home"),
        ("EXACTSEND_HOME", "~no-such-user/home"),
        ("EXACTSEND_ALLOWED_HOSTS", "a.test, https://"),
    ],
)
def test_a_bad_value_is_named_without_its_password(load, name, value):
    message = load(**{name: value})
    assert name in message
    assert "hunter2" not in message
    assert "Traceback" not in message


def test_every_variable_is_documented():
    sources = [path for package in ("exactsend", "approvals") for path in (ROOT / package).rglob("*.py")]
    quoted = re.compile(r"""["'](EXACTSEND_[A-Z_]*[A-Z]|DATABASE_URL|CELERY_BROKER_URL)["']""")
    used = {name for path in sources if "demo" not in path.parts for name in quoted.findall(path.read_text())}
    documented = set(re.findall(r"^\| `([A-Z_]+)`", (ROOT / "docs" / "settings.md").read_text(), re.MULTILINE))
    assert {"DATABASE_URL", "EXACTSEND_URL"} <= used <= documented
