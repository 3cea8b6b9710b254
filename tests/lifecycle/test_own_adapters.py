"""Adapters as people write them from the five methods alone."""

from datetime import timedelta

import pytest

from adapters.base import InvalidAdapter
from exactsend.actions import Accepted, ActionDenied, Adapter, Direct, InvalidActionType, Rendered
from tests.cast import refused


class Own(Adapter):
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def render(self, action):
        return Rendered(b"%d" % action.draft["amount"], {"to": ("a", "b")})

    def send(self, send):
        return Accepted("ref-1")

    def _validate(self, signature, body):
        raise AssertionError("This is the subclass's own helper.")

    _verify = _recover = _validate


async def never_awaited(action):
    return False


def test_a_tuple_in_the_envelope_and_private_helpers_do_no_harm(gate):
    gate.define(adapter=Own())
    case = gate.approved()
    gate.work()
    assert gate.status(case) == "executed"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("timeout", 5),
        ("timeout", None),
        ("dedupes_for", 3600),
        ("absent_after", timedelta(0)),
        ("credentials", {"user": "kim"}),
        ("amount", 5),
        ("validate", never_awaited),
    ],
)
def test_an_attribute_that_cannot_work_stops_start_up(gate, name, value):
    with pytest.raises(InvalidActionType, match=f"adapter.{name} "):
        gate.define(adapter=Own(**{name: value}))


def test_an_async_check_is_refused_since_it_would_let_everything_through(gate):
    with pytest.raises(InvalidActionType, match="direct"):
        gate.define(direct=Direct(when=never_awaited))
    with pytest.raises(InvalidAdapter, match="validate"):
        gate.webhook(validate=never_awaited)


@pytest.mark.parametrize("render", [lambda action: Rendered("text", {}), lambda action: (b"", {})])
def test_a_wrong_result_from_render_is_named(gate, render):
    gate.define(adapter=Own(render=render))
    with refused("invalid-draft") as raised:
        gate.propose()
    assert "Rendered" in raised.value.message


def test_render_may_rely_on_what_validate_denies(gate):
    class Checked(Own):
        def validate(self, action):
            if "amount" not in action.draft:
                raise ActionDenied("Give an amount.")

    gate.define(adapter=Checked())
    with refused("action-denied"):
        gate.propose(draft={})
