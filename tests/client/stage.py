import re
import threading
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urljoin

import pytest

from tests.servers import Form, eventually, unavailable

ROOT = Path(__file__).parents[2]
NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "true",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "OTEL_SDK_DISABLED": "true",
}
DRAFT = {"subject": "Order 88", "body": "It ships today."}


def needs(*packages):
    if missing := [package for package in packages if find_spec(package) is None]:
        try:
            unavailable(f"{', '.join(missing)} not installed: pip install --editable './client[test]'")
        except pytest.skip.Exception as skip:
            skip.allow_module_level = True
            raise


def code_blocks(page, language="python"):
    """The page's examples, by the heading above each."""
    sections = re.split(r"^#+ (.+)\n", (ROOT / page).read_text(), flags=re.MULTILINE)
    found = {
        heading: re.findall(rf"^```{language}\n(.*?)^```", text, flags=re.MULTILINE | re.DOTALL)
        for heading, text in zip(sections[1::2], sections[2::2], strict=True)
    }
    return {heading: "".join(blocks) for heading, blocks in found.items() if blocks}


class Stage:
    """A running server with its providers, a service and an approver."""

    def __init__(self, installation, smtp, endpoint):
        from exactsend_client import Client

        self.installation, self.smtp, self.endpoint, self.url = installation, smtp, endpoint, installation.url
        self.api = installation.add_service("agent", "email.send", "order.credit")
        self.token = self.api.token
        self.client = Client(self.url, token=self.token)
        self._approver, self._turn = installation.add_approver("ada", "ops"), threading.Lock()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.client.close()

    def proposals_to(self, target):
        return [proposal for proposal in self.client.proposals() if proposal.target == target]

    def pending(self, target):
        """Wait until a proposal for the target is before the approver."""
        return eventually(lambda: [p for p in self.client.proposals(status="pending") if p.target == target])[0]

    def decide(self, proposal, decision="approve", comment=""):
        with self._turn:
            self._approver.decide({"review_url": proposal.review_url}, decision, comment)

    def start_again(self, proposal):
        with self._turn:
            page = self._approver.get(urljoin(proposal.review_url, "../again/"))
            assert self._approver.submit(Form(page, "not_after"), {"zone": "UTC"}).is_redirect

    def mail_to(self, target):
        return [mail.parsed.get_content().strip() for mail in self.smtp.messages if target in mail.recipients]

    def requests_for(self, order):
        return [request for request in self.endpoint.requests if request.path == f"/orders/{order}"]
