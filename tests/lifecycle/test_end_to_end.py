from approvals import conf, tasks
from approvals.lifecycle.propose import Submission, propose_many
from exactsend.celery import app


def test_the_approved_bytes_arrive_once(gate):
    gate.define()
    case = gate.propose()
    gate.work()
    assert gate.endpoint.requests == []

    gate.vote(case)
    gate.work()
    gate.work(after=60_000)

    assert [request.body for request in gate.endpoint.requests] == [case.revision.payload]
    assert gate.status(case) == "executed"
    assert gate.history(case) == [
        "approval.requested",
        "approval.approved",
        "execution.started",
        "execution.accepted",
        "approval.executed",
    ]


def test_a_large_action_among_small_ones_arrives_whole(gate):
    gate.define()
    drafts = [{"text": "é" * size} for size in (1, 200_000, 2)]
    for each in propose_many([Submission(gate.request(draft=draft)) for draft in drafts], actor=gate.agent()):
        gate.vote(each.case)
    gate.work()
    assert sorted((request.json() for request in gate.endpoint.requests), key=str) == sorted(drafts, key=str)


def test_beats_ticks_sweep_and_send_and_a_backlog_of_them_counts_as_one(gate, monkeypatch):
    monkeypatch.setattr(tasks, "_next_tick", {})
    monkeypatch.setitem(conf.PERIODS, "approvals.sweep", 3600)
    gate.define()
    entry = conf.BEAT_SCHEDULE["approvals.sweep"]
    for _ in range(2):
        gate.approved()
        app.tasks[entry["task"]](*entry["args"])
    assert len(gate.endpoint.requests) == 1
    assert "expires" not in entry["options"]
