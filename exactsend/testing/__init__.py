"""Help for tests of code that uses exactsend. Nothing here can switch off a guard in a running server.

Names are imported on first use, so that the fake providers need neither Django's settings nor pytest.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from exactsend.testing.clock import PinnedClock as PinnedClock
    from exactsend.testing.contract import AdapterContract as AdapterContract
    from exactsend.testing.contract import make_action as make_action
    from exactsend.testing.contract import make_send as make_send
    from exactsend.testing.http import Answer as Answer
    from exactsend.testing.http import FakeHttp as FakeHttp
    from exactsend.testing.isolation import NotATest as NotATest
    from exactsend.testing.runner import Runner as Runner
    from exactsend.testing.smtp import FakeSmtp as FakeSmtp
    from exactsend.testing.steps import approve as approve
    from exactsend.testing.steps import approver as approver
    from exactsend.testing.steps import events as events
    from exactsend.testing.steps import pinned_clock as pinned_clock
    from exactsend.testing.steps import reject as reject
    from exactsend.testing.steps import request_changes as request_changes
    from exactsend.testing.steps import run_due as run_due
    from exactsend.testing.steps import use_adapter as use_adapter
    from exactsend.testing.stripe import FakeStripe as FakeStripe

_EXPORTS = {
    "clock": ("PinnedClock",),
    "contract": ("AdapterContract", "make_action", "make_send"),
    "http": ("Answer", "FakeHttp"),
    "isolation": ("NotATest",),
    "runner": ("Runner",),
    "smtp": ("FakeSmtp",),
    "steps": ("approve", "approver", "events", "pinned_clock", "reject", "request_changes", "run_due", "use_adapter"),
    "stripe": ("FakeStripe",),
}


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
