"""A real installation for tests: `exactsend serve` in a subprocess, driven as its users drive it.

    def test_something(installation):
        installation.define(ACTIONS_SOURCE)
        installation.start()
        agent = installation.add_service("agent", "hook")
        ada = installation.add_approver("ada", "finance")
        proposal = agent.propose("hook", "order-1", {"amount": 5})
        ada.decide(proposal)
        agent.wait_for(proposal, "executed")

It has a PostgreSQL database of its own when the suite runs on PostgreSQL, and uses Redis when the suite has one.
"""

import json
import os
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from html.parser import HTMLParser
from urllib.parse import urljoin, urlsplit

import psutil
import psycopg
import pytest
import requests

from tests.backends import free_port

PASSWORD = "tide-marble-violin-42"
# Only there to turn a hang into a failure.
PATIENCE_SECONDS = 90
# CI points this at a copy installed outside the checkout.
PROGRAM = [os.environ["TEST_PROGRAM"]] if "TEST_PROGRAM" in os.environ else [sys.executable, "-m", "exactsend"]


def unavailable(reason):
    """Skip a test that lacks its server or browser. CI must have them all."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def eventually(probe, describe=lambda: ""):
    """Poll until `probe` returns something true, and return that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := probe()):
        assert time.monotonic() < deadline, f"Gave up waiting. {describe()}"
        time.sleep(0.05)
    return result


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Form(HTMLParser):
    """The first form on a page that has a field or button of the given name."""

    def __init__(self, page, having):
        super().__init__()
        self._forms = []
        self.feed(page.text)
        found = [form for form in self._forms if having in form[1]]
        assert found, f"No form with {having!r} on {page.url} ({page.status_code}):\n{page.text[-2000:]}"
        self.action, self.fields = urljoin(page.url, found[0][0]), found[0][1]

    def handle_starttag(self, tag, attrs):
        values = dict(attrs)
        if tag == "form":
            self._forms.append((values.get("action") or "", {}))
        elif self._forms and "name" in values and tag in {"input", "button"}:
            self._forms[-1][1][values["name"]] = values.get("value") or ""


class Caller(requests.Session):
    """Takes paths as well as URLs."""

    def __init__(self, url):
        super().__init__()
        self.url, self.trust_env = url, False

    def request(self, method, url, **options):
        return super().request(method, urljoin(self.url, url), **{"timeout": PATIENCE_SECONDS} | options)


class Service(Caller):
    """A caller of the API. Paths are relative to /api/v1/."""

    def __init__(self, url, token):
        super().__init__(f"{url}/api/v1/")
        self.token = token
        self.headers["Authorization"] = f"Bearer {token}"

    def propose(self, type_name, target, draft, *, key=None, **fields):
        now = int(time.time() * 1000)
        window = {"not_before": now - 1000, "not_after": now + 600_000}
        body = {"type": type_name, "target": target, "draft": draft, "window": window} | fields
        reply = self.post("proposals/", json=body, headers={"Idempotency-Key": key or uuid.uuid4().hex})
        assert reply.ok, reply.text
        return reply.json()

    def read(self, proposal):
        return self.get(f"proposals/{proposal['id']}/").json()

    def wait_for(self, proposal, *statuses):
        eventually(lambda: self.read(proposal).get("status") in statuses, lambda: self.read(proposal))
        return self.read(proposal)


class Person(Caller):
    """Someone in the console, with a cookie jar for a browser."""

    def sign_in(self, name, password=PASSWORD):
        form = Form(self.get("/admin/"), "password")
        name_field = "login" if "login" in form.fields else "username"
        page = self.submit(form, {name_field: name, "password": password}, allow_redirects=True)
        assert page.history, f"{name} could not sign in:\n{page.text[-2000:]}"
        return self

    def submit(self, form, fields, allow_redirects=False):
        headers = {"Origin": self.url}
        return self.post(form.action, data=form.fields | fields, headers=headers, allow_redirects=allow_redirects)

    def decide(self, proposal, decision="approve", comment=""):
        """Open the review page and press a button on it."""
        reply = self.submit(
            Form(self.get(proposal["review_url"]), "digest"), {"decision": decision, "comment": comment}
        )
        assert reply.is_redirect, f"The decision was not recorded ({reply.status_code}):\n{reply.text[-2000:]}"
        return reply


class Installation:
    """A home folder, an environment and a port. `env` may be changed before any `start()` or `run()`."""

    def __init__(self, folder, **env):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.process = folder, None
        self.home, self.log_file = folder / "home", folder / "serve.log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        ours = ("EXACTSEND_", "DATABASE_URL", "CELERY_", "DJANGO_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.env = inherited | {"EXACTSEND_HOME": str(self.home), "EXACTSEND_URL": self.url} | env

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()
        print(self.log)  # pytest shows this when the test has failed.

    @property
    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    def define(self, source):
        """Write the actions file."""
        (self.folder / "actions.py").write_text(source)
        self.env["EXACTSEND_ACTIONS"] = str(self.folder / "actions.py")

    def run(self, *words, stdin="", check=True):
        """Run a command to its end."""
        command = [*PROGRAM, *map(str, words)]
        result = subprocess.run(command, env=self.env, cwd=self.folder, input=stdin, capture_output=True, text=True)
        assert not (check and result.returncode), result.stdout + result.stderr
        return result

    def add_service(self, name, *types):
        result = self.run("add_service", name, *(f"--type={type_name}" for type_name in types))
        return Service(self.url, result.stdout.split()[-1])

    def add_approver(self, name, *roles):
        """Add a person and sign them in, which needs the server to be up."""
        self.run("add_approver", name, *(f"--role={role}" for role in roles), "--password-stdin", stdin=PASSWORD + "\n")
        return Person(self.url).sign_in(name)

    def start(self, *options, command="serve", wait=True):
        words = [*PROGRAM, command, "--bind", f"127.0.0.1:{self.port}", *options]
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                words, env=self.env, cwd=self.folder, stdout=log, stderr=log, start_new_session=True
            )
        if wait:
            self.wait_until("/healthz")
        return self

    def wait_until(self, path, status=200):
        def answers():
            assert self.process.poll() is None, self.log
            with suppress(requests.ConnectionError), Caller(self.url) as caller:
                return caller.get(path).status_code == status

        eventually(answers, lambda: self.log)

    def family(self):
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def child(self, name):
        """The running `web`, `worker` or `beat` process."""

        def find():
            started = [json.loads(line) for line in self.log.splitlines() if f'"child": "{name}"' in line]
            return next((each for each in self.family() if started and each.pid == started[-1]["pid"]), None)

        return eventually(find, lambda: self.log)

    def stop(self):
        """SIGTERM, as a deploy sends it. Returns the exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    def kill(self):
        """SIGKILL for every process at once, as in a power cut."""
        if self.process and self.process.returncode is None:
            family = self.family()
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, 9)
            self.process.wait()
            eventually(lambda: not any(map(is_running, family)))


@contextmanager
def scratch_database(server_url):
    """The URL of a new, empty database on the same PostgreSQL server."""
    name = f"test_exactsend_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        with psycopg.connect(server_url, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def new_installation(folder):
    """An installation on the same kinds of server as the suite. For fixtures of a wider scope."""
    with ExitStack() as stack:
        env = {"EXACTSEND_QUEUE": f"test-{uuid.uuid4().hex}"}
        if os.environ.get("DATABASE_URL", "").startswith("postgres"):
            env["DATABASE_URL"] = stack.enter_context(scratch_database(os.environ["DATABASE_URL"]))
        if broker := os.environ.get("TEST_BROKER_URL"):
            env["CELERY_BROKER_URL"] = broker
        yield stack.enter_context(Installation(folder, **env))


@pytest.fixture
def installation(tmp_path):
    with new_installation(tmp_path / "installation") as made:
        yield made
