from tests.people.conftest import smtp  # noqa: F401
