import inspect
import os
import re
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from exactsend import actions

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_guides_adapter_passes_the_guides_tests(tmp_path):
    for example in examples("writing-an-adapter.md"):
        (tmp_path / example.splitlines()[0].removeprefix("# ")).write_text(example)
    # A newcomer's folder has none of our settings or plugins.
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    run = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_references_examples_are_valid():
    names = vars(actions) | dict.fromkeys(["adjust_wallet", "lock_wallet", "check_balance"], print)
    environ = dict.fromkeys(["SMTP_PASSWORD", "SHOP_TOKEN", "STRIPE_API_KEY"], "made-up")
    names |= {"timedelta": timedelta, "os": SimpleNamespace(environ=environ)}
    made = [type(eval(example, names)).__name__ for example in examples("adapters.md")]
    assert made == ["Email", "Webhook", "StripeRefund", "Transactional"]


@pytest.mark.parametrize("name", ["Adapter", "Email", "Webhook", "StripeRefund", "Transactional"])
def test_every_argument_and_draft_field_is_documented(name):
    adapter, page = getattr(actions, name), (DOCS / "adapters.md").read_text()
    words = {*inspect.signature(adapter).parameters, *adapter.schema.get("properties", ())} - {"options"}
    assert [word for word in words if not re.search(f"`{word}=?`", page)] == []
