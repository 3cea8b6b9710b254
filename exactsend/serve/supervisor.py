"""Keeps a few forked children running, and takes them along when it goes."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Mapping
from multiprocessing.process import BaseProcess

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2
# A child that dies as it starts is tried again no faster than this.
RESTART_SECONDS = 1.0
# A terminal sends these to every process in the group, and gunicorn and Celery would each react in a way of their
# own. Children never see them, and the supervisor stops them in good order.
TERMINAL_SIGNALS = {signal.SIGINT, signal.SIGHUP}
STOP_SIGNALS = {signal.SIGTERM, *TERMINAL_SIGNALS}


class Supervisor:
    def __init__(self, jobs: Mapping[str, Callable[[], None]], *, grace: float) -> None:
        self.jobs = jobs
        self.grace = grace
        self.children: dict[str, BaseProcess] = {}
        self.started_at: dict[str, float] = {}
        self.stopping = False

    def run(self) -> None:
        """Run every job until a stop signal comes."""
        for number in STOP_SIGNALS:
            if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # As nohup leaves it.
                signal.signal(number, lambda *_: setattr(self, "stopping", True))
        for name in self.jobs:
            self._start(name)
        while not self.stopping:
            for name, child in self.children.items():
                if not child.is_alive() and time.monotonic() > self.started_at[name] + RESTART_SECONDS:
                    logger.error("Restarting the %s process, which ended with status %s", name, child.exitcode)
                    self._start(name)
            time.sleep(POLL_SECONDS)

    def stop(self) -> bool:
        """Ask every child to finish its work. False if one had to be killed."""
        logger.info("Stopping. Sends in flight have %d seconds to finish.", self.grace)
        deadline = time.monotonic() + self.grace
        for child in self.children.values():
            child.terminate()
        in_time = True
        for name, child in self.children.items():
            child.join(max(0, deadline - time.monotonic()))
            if child.is_alive():
                logger.error("Killing the %s process, which did not stop in time", name)
                child.kill()
                child.join()
                in_time = False
        return in_time

    def _start(self, name: str) -> None:
        child = multiprocessing.get_context("fork").Process(target=self._be_child, args=(name, os.getpid()), name=name)
        # Blocked across the fork, so that a signal cannot reach the child while it still has our handlers.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            child.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        self.children[name], self.started_at[name] = child, time.monotonic()
        logger.info("Started the %s process", name, extra={"child": name, "pid": child.pid})

    def _be_child(self, name: str, parent: int) -> None:
        threading.Thread(target=self._follow, args=(parent,), daemon=True).start()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
        self.jobs[name]()

    def _follow(self, parent: int) -> None:
        """Stop this child when the supervisor has gone, even by SIGKILL."""
        while os.getppid() == parent:
            time.sleep(POLL_SECONDS)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(self.grace)
        os.kill(os.getpid(), signal.SIGKILL)
