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


def test_beat_sends_and_sweeps_and_a_backlog_of_ticks_counts_as_one(gate, monkeypatch):
    monkeypatch.setattr(tasks, "_next_tick", {})
    monkeypatch.setattr(tasks.dispatcher, "wake", lambda seconds: tasks.dispatcher.run_until_idle())
    monkeypatch.setitem(conf.PERIODS, "approvals.sweep", 3600)
    gate.define()
    entries = [conf.BEAT_SCHEDULE[name] for name in ("approvals.sweep", "approvals.dispatch")]
    statuses = []
    for _ in range(2):
        cases = gate.propose(window=gate.window(closes_in=1)), gate.approved()
        gate.clock.advance(2)
        for entry in entries:
            app.tasks[entry["task"]](*entry["args"])
        statuses.append([gate.status(case) for case in cases])
    assert statuses == [["expired", "executed"], ["pending", "executed"]]


def test_no_tick_depends_on_two_hosts_agreeing_about_the_time():
    assert not any("expires" in entry["options"] for entry in conf.BEAT_SCHEDULE.values())
