import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals.audit import console, tasks
from approvals.lifecycle import cancel
from approvals.models import AuditEvent
from tests.audit.helpers import write_event
from tests.browser import DESKTOP, PHONE
from tests.cast import refused

EVENTS, EXPORT = "/admin/approvals/auditevent/", "/admin/approvals/auditevent/export/"


@pytest.fixture
def auditor(gate, client):
    client.force_login(person := gate.person("audrey", roles=["auditor", "finance"]))
    return person


def test_an_auditor_reads_everything_and_decides_nothing_even_with_an_approving_role(gate, client, auditor):
    gate.define()
    gate.define("other", approver_roles=["legal"])
    assert client.get(f"/admin/approvals/proposal/{gate.propose('other').id}/change/").status_code == 200
    case = gate.propose()
    for decision in ("approve", "reject", "request_changes"):
        with refused("role-not-allowed"):
            gate.vote(case, "audrey", decision, comment="Mine")
    with refused("role-not-allowed"):
        cancel.cancel(case.id, actor=gate.actor("audrey"))
    assert gate.history(case) == ["approval.requested"]


def test_the_pages_are_for_auditors_only(gate, client):
    assert [client.get(path).status_code for path in (EVENTS, EXPORT)] == [302, 302]
    client.force_login(gate.person(is_superuser=True))
    assert [client.get(path).status_code for path in (EVENTS, EXPORT)] == [403, 403]


def test_no_route_changes_an_event(sent, client, auditor):
    first, count = AuditEvent.objects.first().id, AuditEvent.objects.count()
    for path in ("", "add/", f"{first}/change/", f"{first}/delete/"):
        assert client.post(EVENTS + path, {"action": "delete_selected", "post": "yes"}).status_code in (404, 405)
    assert AuditEvent.objects.count() == count


def test_the_list_pages_through_every_event_without_counting_them(sent, client, auditor, monkeypatch):
    monkeypatch.setattr(console, "PAGE", 3)
    seen, before = [], ""
    while before is not None:
        with CaptureQueriesContext(connection) as queries:
            page = client.get(EVENTS, {"before": before}).context
        assert not [each for each in queries if "COUNT(" in str(each) and "auditevent" in str(each)]
        seen, before = seen + [event["id"] for event in page["events"]], page["older"]
    assert seen == list(AuditEvent.objects.order_by("-id").values_list("id", flat=True))
    found = client.get(EVENTS, {"subject": f" {sent.id.hex.upper()} "}).context["events"]
    assert {event["subject"] for event in found} == {str(sent.id)}


def test_a_forged_event_is_marked_and_stays_text(gate, client, auditor):
    write_event()
    AuditEvent.objects.create(subject="<i>", position=1, name="<i>", at=-(2**62), body=b"<i>\xff", mac="")
    page = client.get(EVENTS).text
    assert (page.count("Bad MAC"), "<i>" in page) == (1, False)


def test_the_export_streams(sent, client, auditor):
    response = client.get(EXPORT, {"format": "jsonl", "from": "2027-01-15", "to": "", "type": ""})
    assert json.loads(b"".join(response.streaming_content))["approvers"] == ["ada"]
    assert response["Content-Disposition"] == 'attachment; filename="exactsend-2027-01-15-to-today.jsonl"'


def test_bad_input_is_answered_with_its_cause(gate, client, auditor):
    for query in ({"from": "x"}, {"to": "9999-12-31"}, {"type": "\0"}, {"format": "xls"}):
        assert client.get(EXPORT, query).status_code == 422
    for query in ({"before": "9" * 30}, {"before": "²"}, {"subject": "\0"}):
        assert client.get(EVENTS, query).status_code == 200


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_an_auditor_downloads_the_export_in_a_browser(sent, auditor, browse, width):
    tasks.checkpoint()
    tasks.housekeep()
    tab = browse(auditor, width=width)
    tab.goto(EVENTS)
    tab.get_by_text("approval.approved", exact=True).click()
    tab.check()
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Download CSV").click()
    assert download.value.path().read_text("utf-8-sig").splitlines()[1].startswith(f"{sent.id},hook,")
