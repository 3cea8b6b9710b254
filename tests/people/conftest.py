import pytest
from django.test import Client

from exactsend.testing.smtp import FakeSmtp
from tests.browser import browse, chromium  # noqa: F401


@pytest.fixture
def smtp(settings):
    with FakeSmtp() as server:
        settings.EXACTSEND_EMAIL_URL, settings.EXACTSEND_EMAIL_FROM = server.url, "approvals@example.test"
        yield server


@pytest.fixture
def root(gate):
    """An administrator's browser."""
    client = Client()
    client.force_login(gate.person("root", roles=(), is_superuser=True))
    return client


@pytest.fixture
def factor_required(settings):
    settings.EXACTSEND_REQUIRE_SECOND_FACTOR = True
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, "exactsend.signin.factors.demand_second_factor"]
