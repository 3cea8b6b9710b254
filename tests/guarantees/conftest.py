import pytest

from tests.guarantees.provider import Provider


@pytest.fixture
def provide(gate):
    """Define the type "hook" on a `Provider` with these options."""

    def define(**options):
        return gate.define(adapter=Provider(**options)).adapter

    return define
