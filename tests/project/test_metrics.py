import math
import re
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from approvals import metrics
from tests.cast import MINUTE, SECOND


@pytest.fixture
def scrape(client, settings):
    settings.EXACTSEND_METRICS_TOKEN = "s3cret"

    def scrape():
        text = client.get("/metrics", headers={"Authorization": "bearer s3cret"}).text
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return {" ".join([each.name.removeprefix("exactsend_"), *each.labels.values()]): each.value for each in samples}

    return scrape


@pytest.mark.parametrize("header", ["", "Bearer ", "Bearer s3cret"])
def test_metrics_are_off_by_default(client, header):
    assert client.get("/metrics", headers={"Authorization": header}).status_code == 404


@pytest.mark.parametrize("header", ["", "Bearer ", "Bearer wrong", "Bearer sécret", "Basic s3cret"])
def test_metrics_need_the_token(client, scrape, header):
    assert client.get("/metrics", headers={"Authorization": header}).status_code == 401


def test_metrics_follow_proposals_through_their_lives(gate, scrape):
    gate.define()
    assert scrape()["sweep_lag_seconds"] == math.inf
    doubtful, sent, _ = (gate.propose(target=name) for name in "abc")
    gate.clock.advance(40 * SECOND)
    gate.vote(doubtful)
    gate.clock.advance(5 * SECOND)
    assert scrape()["queue_age_seconds"] == 5

    gate.endpoint.script("reset")
    gate.work()
    gate.vote(sent)
    gate.work()
    gate.work(after=5 * SECOND)
    gate.clock.advance(2 * SECOND)
    expected = {
        "proposals pending": 1,
        "proposals outcome_unknown": 1,
        "needs_attention outcome_unknown": 1,
        "pending_age_seconds": 52,
        "queue_age_seconds": 0,
        "recent_events approval.requested": 3,
        "recent_events approval.executed": 1,
        "time_to_decision_seconds 50": 40,
        "time_to_decision_seconds 100": 45,
        "sweep_lag_seconds": 2,
        "checkpoint_lag_seconds": 52,
        "audit_alarm": 0,
    }
    found = scrape()
    assert {name: found.get(name) for name in expected} == expected

    gate.clock.advance(6 * MINUTE)
    assert not [name for name in scrape() if name.startswith(("recent_events", "time_to_decision"))]


def test_counting_stops_at_the_limit(gate, scrape, monkeypatch):
    monkeypatch.setattr(metrics, "LIMIT", 2)
    gate.define()
    for target in "abc":
        gate.propose(target=target)
    assert scrape()["proposals pending"] == 2


def test_the_docs_and_the_example_alerts_name_real_metrics(gate, client, scrape):
    text = client.get("/metrics", headers={"Authorization": "Bearer s3cret"}).text
    real = set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))
    root = Path(__file__).parents[2]
    assert set(re.findall(r"exactsend_\w+", (root / "docs" / "operations.md").read_text())) == real
    assert set(re.findall(r"exactsend_\w+", (root / "deploy" / "alerts.yml").read_text())) <= real
