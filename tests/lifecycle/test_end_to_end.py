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
