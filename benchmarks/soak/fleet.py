"""Ordinary gunicorn and Celery processes, started as the deployment page says."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import requests

from benchmarks.soak.providers import TYPES, Provider
from tests.servers import PASSWORD, Caller, Installation, eventually

_CELERY = ["celery", "--app", "exactsend"]
WORKER = [*_CELERY, "worker", "--without-gossip", "--without-mingle", "--without-heartbeat"]
BEAT = [*_CELERY, "beat"]


def web(address):
    return f"gunicorn exactsend.wsgi --bind {address} --threads 8 --preload --no-control-socket".split()


class Process:
    """`wrapper` is a command that runs it, such as one that enters a namespace."""

    def __init__(self, name, words, fleet, *, wrapper=(), **env):
        self.name, self.words, self.fleet, self.wrapper, self.env = name, words, fleet, wrapper, env

    def start(self):
        with (self.fleet.logs / f"{self.name}.log").open("ab") as log:
            self._child = subprocess.Popen(
                [*self.wrapper, sys.executable, "-m", *self.words],
                env=self.fleet.installation.env | self.env,
                cwd=self.fleet.installation.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()

    @property
    def alive(self):
        return self._child.poll() is None

    def megabytes(self):
        root = psutil.Process(self._child.pid)
        return sum(each.memory_info().rss for each in (root, *root.children(recursive=True))) / 1e6


class Fleet(ExitStack):
    """An installation with its providers, a service and an approver. All that it starts ends with it."""

    def __enter__(self):
        signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))
        return super().__enter__()

    def install(self, options, *, database, broker, host="127.0.0.1", **env):
        folder = Path(self.enter_context(TemporaryDirectory(prefix="exactsend-soak-")))
        self.logs = options.logs or folder
        self.logs.mkdir(parents=True, exist_ok=True)
        self.processes = []
        self.providers = {
            name: self.enter_context(Provider(name, seed=options.seed, actions=options.actions, host=host))
            for name in TYPES
        }
        self.installation = Installation(
            folder,
            DATABASE_URL=database.url,
            CELERY_BROKER_URL=broker.url,
            EXACTSEND_ACTIONS=str(Path(__file__).with_name("actions.py")),
            SOAK_PROVIDERS=json.dumps({name: provider.url for name, provider in self.providers.items()}),
            **env,
        )
        self.installation.run("migrate")
        self.token = self.installation.add_service("agent", *TYPES).token
        self.installation.run("add_approver", "ada", "--role=finance", "--password-stdin", stdin=PASSWORD + "\n")

    def launch(self, name, words, **options):
        process = Process(name, words, self, **options)
        process.start()
        self.callback(process.kill)
        self.processes.append(process)
        return process

    def faults(self):
        """What is wrong with the installation itself, once the trial is over."""
        found = [f"{process.name} died by itself" for process in self.processes if not process.alive]
        audit = self.installation.run("verify_audit", check=False)
        print(f"verify_audit: {audit.stderr if audit.returncode else audit.stdout.strip()}")
        return [*found, "verify_audit failed"] if audit.returncode else found


def is_ready(url):
    with suppress(requests.RequestException), Caller(url) as caller:
        return caller.get("/readyz").ok
    return False


def wait_until_ready(urls):
    eventually(lambda: all(map(is_ready, urls)), lambda: "The processes did not come up. Try --logs.")
