"""The pages that belong to no one part."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from approvals.models import Status
from approvals.registry import Options, definitions
from tests.adapters.test_docs import examples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r'(?:\]\(|src=")(?!https?:)([\w./-]*)#?([\w-]*)[)"]', page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize(
    ("page", "names"), [("action-types.md", Options.__annotations__), ("guarantees.md", Status.values)]
)
def test_every_option_and_status_is_documented(page, names):
    text = (ROOT / "docs" / page).read_text()
    assert [name for name in names if f"`{name}`" not in text] == []


def test_the_example_of_an_action_type_is_valid():
    exec(examples("action-types.md")[0], {})
    assert definitions["order.credit"].direct.limit == 20


@pytest.mark.real_servers
def test_the_quickstart(installation, endpoint):
    installation.define(examples("quickstart.md")[0].replace("https://shop.example.test", endpoint.url))
    installation.start()
    shop, ada = installation.add_service("shop", "order.credit"), installation.add_approver("ada", "finance")
    [call] = re.findall(r"```sh\n(now=.*?)```", (ROOT / "docs/quickstart.md").read_text(), re.DOTALL)
    script = f"TOKEN={shop.token}\n" + call.replace("http://127.0.0.1:8000", installation.url)

    first, again = (json.loads(subprocess.check_output(["sh", "-c", script])) for _ in range(2))
    ada.decide(first)
    shop.wait_for(again, "executed")

    assert [(each.path, each.body) for each in endpoint.requests] == [("/orders/88/credits", b'{"amount":1250}')]
