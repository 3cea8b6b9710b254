"""What `Runner` does, for pytest-django. pytest loads it by itself, and it does nothing in other projects."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from exactsend.testing.clock import PinnedClock

pytest.register_assert_rewrite("exactsend.testing.contract")


@pytest.fixture(scope="session", autouse=True)
def _exactsend_isolation(request: pytest.FixtureRequest) -> Iterator[None]:
    from django.apps import apps

    with ExitStack() as stack:
        if request.config.pluginmanager.has_plugin("django"):
            request.getfixturevalue("django_test_environment")
            if apps.ready and apps.is_installed("approvals"):
                from exactsend.testing.isolation import isolated

                stack.enter_context(isolated())
        yield


@pytest.fixture
def exactsend_clock() -> Iterator["PinnedClock"]:
    """exactsend's clock, stopped at the present until the test moves it."""
    from exactsend.testing.steps import pinned_clock

    with pinned_clock() as clock:
        yield clock
