"""The reusable Django app: proposals, decisions, execution and their audit log."""

from importlib.util import find_spec
from pathlib import Path

# This cannot be a system check: the app would fail on its first import, long before the checks run.
_adapters = find_spec("adapters")
if (
    _adapters
    and _adapters.origin
    and Path(_adapters.origin).resolve().parents[1] != Path(__file__).resolve().parents[1]
):
    raise ImportError(
        f"{_adapters.origin} hides exactsend's own `adapters` package. Rename it, or move it in a package."
    )
