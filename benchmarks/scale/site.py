"""One seeded installation, with the people and the service that use it."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from itertools import count
from typing import Any

import django

from benchmarks.scale.sample import ORIGINALS, TYPES
from tests.servers import PASSWORD, Installation, Person

BATCH = 500


class Site:
    def __init__(self, server: Installation, stored: int, waiting: int) -> None:
        self.server, self.stored, self.waiting = server, stored, waiting
        self.numbers = count(stored)
        self._process = self._processes(1)

    def seed(self) -> None:
        self.server.run("migrate")
        self.agent = self.server.add_service("agent", *TYPES)
        for name, role in {"ada": "finance", "audrey": "auditor"}.items():
            self.server.run("add_approver", name, f"--role={role}", "--password-stdin", stdin=PASSWORD + "\n")
        self.inside("add_finished", self.agent.token)
        self.inside("multiply", (self.stored - self.waiting) // ORIGINALS - 1)
        numbers = range(ORIGINALS, ORIGINALS + self.waiting)
        batches = [numbers[at : at + BATCH] for at in range(0, len(numbers), BATCH)]
        with self._processes(2) as pool:
            for job in [pool.submit(_call, "add_waiting", self.agent.token, batch) for batch in batches]:
                job.result()
        self.inside("settle")

    def start(self) -> None:
        self.server.start().wait_until("/readyz")
        self.ada, self.audrey = (Person(self.server.url).sign_in(name) for name in ("ada", "audrey"))

    def inside(self, name: str, *arguments: object) -> Any:
        """Call a function of `inside.py`, with this installation's settings."""
        return self._process.submit(_call, name, *arguments).result()

    def close(self) -> None:
        self._process.shutdown()

    def _processes(self, how_many: int) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(how_many, multiprocessing.get_context("spawn"), _set_up, (self.server.env,))


def _set_up(env: dict[str, str]) -> None:
    os.environ.update(env, DJANGO_SETTINGS_MODULE="exactsend.settings")
    django.setup()


def _call(name: str, *arguments: object) -> Any:
    return getattr(import_module("benchmarks.scale.inside"), name)(*arguments)
