"""What each child of `serve` runs: an ordinary gunicorn, Celery worker and beat."""

import ctypes
import gc
import os
import socket
import warnings
from argparse import Namespace
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from celery.exceptions import SecurityWarning
from django.conf import settings
from django.db import connections
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from exactsend.celery import app
from exactsend.serve import address
from exactsend.serve.supervisor import Supervisor
from exactsend.wsgi import application

M_MMAP_THRESHOLD = -3


class WebServer(BaseApplication):
    def __init__(self, listeners: list[socket.socket], options: Namespace) -> None:
        self.options = {
            "bind": [f"fd://{listener.detach()}" for listener in listeners],
            "workers": len(listeners),
            "pre_fork": _give_one_listener,
            "worker_class": "gthread",
            "threads": options.web_threads,
            "graceful_timeout": options.grace,
            # Longer than clients and proxies keep an idle connection, so that they are the ones to close it.
            "keepalive": 90,
            "control_socket_disable": True,
            "logger_class": QuietLogger,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return application


def _give_one_listener(arbiter: Any, worker: Any) -> None:
    taken = [sibling.sockets[0] for sibling in arbiter.WORKERS.values()]
    worker.sockets = [min(worker.sockets, key=taken.count)]


class QuietLogger(Logger):
    """Sends gunicorn's messages through our logging, and keeps no access log."""

    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True


def run_worker() -> None:
    # Celery's warning about running as root advises an option that `serve` does not have.
    warnings.simplefilter("ignore", SecurityWarning)
    app.Worker(quiet=True, without_gossip=True, without_heartbeat=True, without_mingle=True).start()


def run_beat() -> None:
    app.Beat(quiet=True).run()


def preload() -> None:
    """Import in the supervisor what the children need, so that they share one copy of it."""
    import_module(settings.ROOT_URLCONF)
    for module in ("celery.apps.worker", "celery.apps.beat", "celery.worker.consumer", "gunicorn.workers.gthread"):
        import_module(module)
    app.loader.import_default_modules()  # Also runs Django's system checks.
    app.finalize()
    app.connection().get_transport_cls()
    os.environ["CELERY_SKIP_CHECKS"] = "1"
    # Left alone, glibc keeps the memory of a large email in each thread's arena for good.
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**20)
    # A connection must not cross a fork.
    connections.close_all()
    # The collector writes to every object that it looks at, which would copy the shared pages into each child.
    gc.collect()
    gc.freeze()


def supervise(listener: socket.socket, options: Namespace, extra_jobs: Mapping[str, Callable[[], None]]) -> int:
    listeners = address.share(listener, options.web_processes)

    def close_listeners() -> None:
        for each in listeners:
            each.close()

    def without_listener(job: Callable[[], None]) -> None:
        close_listeners()
        job()

    background = {**extra_jobs, "worker": run_worker, "beat": run_beat}
    jobs: dict[str, Callable[[], None]] = {name: partial(without_listener, job) for name, job in background.items()}
    jobs["web"] = lambda: WebServer(listeners, options).run()

    preload()
    supervisor = Supervisor(jobs, grace=options.grace)
    try:
        supervisor.run()
    finally:
        close_listeners()
        in_time = supervisor.stop()
    return 0 if in_time else 1
