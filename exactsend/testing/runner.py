"""The runner for `manage.py test`."""

from contextlib import ExitStack
from multiprocessing.util import Finalize
from typing import Any

from django.test.runner import DiscoverRunner, ParallelTestSuite


def _isolate() -> ExitStack:
    # A spawned worker imports this module before it has set Django up.
    from exactsend.testing.isolation import isolated

    stack = ExitStack()
    stack.enter_context(isolated())
    return stack


def _init_worker(*args: Any) -> None:
    """Each worker has a database of its own, so it needs checkpoints of its own."""
    ParallelTestSuite.init_worker(*args)
    Finalize(None, _isolate().close, exitpriority=0)  # Workers do not run `atexit`.


class _ParallelSuite(ParallelTestSuite):
    init_worker = _init_worker


class Runner(DiscoverRunner):
    """Django's runner, with a throwaway EXACTSEND_HOME, no wake-ups, and a `flush` that gets past the triggers."""

    parallel_test_suite = _ParallelSuite

    def setup_test_environment(self, **options: Any) -> None:
        super().setup_test_environment(**options)
        self._isolation = _isolate()

    def teardown_test_environment(self, **options: Any) -> None:
        self._isolation.close()
        super().teardown_test_environment(**options)
