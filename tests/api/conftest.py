import json
from itertools import count

import pytest
from django.test import Client

from approvals.models import AuditEvent, Proposal, Revision
from tests.browser import browse, chromium  # noqa: F401

ROOT = "/api/v1/"


class Api:
    """A service's view of the API."""

    def __init__(self, gate, service="agent", types=("hook",)):
        self.gate, self.token, self._keys = gate, gate.token(service, types), count()

    def call(self, method, path, body=b"", headers=None, content_type="application/json"):
        data = body if isinstance(body, bytes) else json.dumps(body)
        headers = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        return Client().generic(method, ROOT + path, data, content_type, headers=headers)

    def get(self, path, headers=None):
        return self.call("GET", path, headers=headers)

    def post(self, path, body=b"", **options):
        return self.call("POST", path, body, **options)

    def send(self, body, key=None, **options):
        key = f"key-{next(self._keys)}" if key is None else key
        return self.post("proposals/", body, headers={"Idempotency-Key": key}, **options)

    def propose(self, *args, key=None, **fields):
        return self.send(self.gate.request(*args, **fields), key)

    def read(self, case):
        response = self.get(f"proposals/{case.id}/")
        assert response.status_code == 200
        return response.json()

    def act(self, case, verb, body=b""):
        return self.post(f"proposals/{case.id}/{verb}/", body)


@pytest.fixture(autouse=True)
def _own_home(settings, tmp_path):
    """Receipts sign checkpoints, which would outlive the test's database."""
    settings.EXACTSEND_HOME = tmp_path


@pytest.fixture
def api(gate):
    """It is the same service as `gate.agent()`, so it sees what `gate.propose()` makes."""
    gate.define()
    return Api(gate)


def problem(response):
    """The status, code and path of a reply that must be problem details."""
    assert response["Content-Type"] == "application/problem+json", response.content
    body = response.json()
    assert body["status"] == response.status_code
    assert body["type"].endswith(f"{ROOT}docs/#{body['code']}")
    assert body["title"]
    assert body["detail"]
    return response.status_code, body["code"], body["path"]


def stored():
    return Proposal.objects.count(), Revision.objects.count(), AuditEvent.objects.count()
