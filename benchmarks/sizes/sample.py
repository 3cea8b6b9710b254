"""The action types, and the installation that has them."""

import base64
import random
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from benchmarks.stage import Provider, installed
from exactsend.testing.smtp import FakeSmtp
from tests.servers import Installation, Person, Service, eventually

MB = 1_000_000
SLOW = 0.5
CONSOLE = "/admin/approvals/proposal/"
_TYPES = ("hook", "slow", "dead", "email", "ledger")
_ACTIONS = """
import os
from datetime import timedelta
from django.contrib.auth.models import Group
from exactsend.actions import Email, Transactional, Webhook, define_action_type

adapters = {name: Webhook(os.environ[name.upper()] + "/{target}") for name in ("hook", "slow", "dead")}
adapters["email"] = Email(os.environ["SMTP"], sender="billing@example.test")
adapters["ledger"] = Transactional(lambda it: Group.objects.create(name=it.key).pk, event="ledger.written")
for name, adapter in adapters.items():
    define_action_type(name, adapter=adapter, reversible=False, ttl=timedelta(hours=1), max_window=timedelta(hours=2),
                       approver_roles=["finance"], max_batch=500)
"""


@dataclass
class Site:
    server: Installation
    agent: Service
    ada: Person
    hook: Provider
    slow: Provider
    dead: Provider

    def propose_many(self, type_name: str, count: int) -> list[dict[str, Any]]:
        group = uuid.uuid4().hex
        keys = (f"{group}-{number}" for number in range(count))
        items = [request(type_name, key, {"amount": 5}) | {"key": key, "group": group} for key in keys]
        reply = self.agent.post("proposals/bulk/", json={"proposals": items})
        return [result["proposal"] for result in reply.json()["results"]]

    def approve_many(self, proposals: list[dict[str, Any]]) -> None:
        ballots = [f"{each['id']}:{each['revision']['digest']}" for each in proposals]
        fields = {"csrfmiddlewaretoken": self.ada.cookies["csrftoken"], "decision": "approve", "ballot": ballots}
        assert self.ada.post(f"{CONSOLE}batch/", data=fields, allow_redirects=False).is_redirect

    def wait_until_sent(self, type_name: str) -> None:
        """It polls a list, which carries no draft."""
        query = {"type": type_name, "status": "approved,dispatching", "limit": 1}
        eventually(lambda: not self.agent.get("proposals/", params=query).json()["results"])
        assert not self.agent.get("proposals/", params=query | {"status": "failed,outcome_unknown"}).json()["results"]


@contextmanager
def serving(*, embedded: bool) -> Iterator[Site]:
    with ExitStack() as stack:
        hook, slow, dead = (stack.enter_context(Provider(delay=delay)) for delay in (0, SLOW, 0))
        dead.always = "silence"
        env = {"HOOK": hook.url, "SLOW": slow.url, "DEAD": dead.url, "SMTP": stack.enter_context(FakeSmtp()).url}
        server = stack.enter_context(installed(_ACTIONS, embedded=embedded, **env)).start()
        yield Site(
            server, server.add_service("agent", *_TYPES), server.add_approver("ada", "finance"), hook, slow, dead
        )


def request(type_name: str, target: str, draft: dict[str, Any]) -> dict[str, Any]:
    now = time.time_ns() // 1_000_000
    window = {"not_before": now - 1000, "not_after": now + 3_600_000}
    return {"type": type_name, "target": target, "draft": draft, "window": window}


def prose(size: int, seed: int = 1) -> str:
    """Lines of made-up words, of about this many bytes. It repeats after a megabyte."""
    chance = random.Random(seed)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 8))) for _ in range(2000)]
    text = "".join(f"{' '.join(chance.choices(words, k=11))}.\n" for _ in range(min(size, MB) // 60 + 1))
    return (text * (size // len(text) + 1))[:size]


def letter(body: str = "Here it is.", *, attached: int = 0) -> dict[str, Any]:
    content = base64.b64encode(random.Random(attached).randbytes(attached)).decode()
    files = {"attachments": [{"filename": "scan.pdf", "content_base64": content}]} if attached else {}
    return {"subject": "Your statement", "body": body, **files}
