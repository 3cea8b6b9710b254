import pytest

from tests.browser import browse, chromium  # noqa: F401


@pytest.fixture
def home(transactional_db, settings, tmp_path):
    """A home folder with no keys yet, for tests that change them. Ask for it before anything writes an event."""
    settings.EXACTSEND_HOME = tmp_path / "home"
    return settings.EXACTSEND_HOME


@pytest.fixture
def sent(gate):
    """An action that ada approved and the endpoint took."""
    gate.define(amount=lambda action: (action.draft["amount"], "EUR"))
    case = gate.vote(gate.propose(reason="A late parcel"), comment="Checked with the shop")
    gate.work()
    return gate.reload(case)
