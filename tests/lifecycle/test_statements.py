"""The statements that an action costs. A set of any size costs as many as one."""

from contextlib import contextmanager

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals.lifecycle import execute, intent, leases, store, sweep
from approvals.lifecycle.decide import Ballot, decide_many
from approvals.lifecycle.outcomes import Result
from approvals.lifecycle.propose import Submission, propose_many
from approvals.models import Decision, Outcome
from tests.cast import HOUR


@contextmanager
def statements(*, postgresql, sqlite):
    """BEGIN and COMMIT count. SQLite takes a statement for each table written, and PostgreSQL one for them all."""
    with CaptureQueriesContext(connection) as captured:
        yield
    assert len(captured) == {"postgresql": postgresql, "sqlite": sqlite}[connection.vendor]


@pytest.fixture(params=[1, 40])
def submissions(gate, request):
    gate.define(max_batch=40)
    gate.approved()  # The first proposal also counts those that wait, and checks the keys.
    gate.work()
    return [Submission(gate.request(), f"key-{number}") for number in range(request.param)]


def test_from_proposal_to_outcome(gate, submissions):
    agent, ada = gate.agent(), gate.actor()
    with statements(postgresql=5, sqlite=7):
        cases = [each.case for each in propose_many(submissions, actor=agent)]
    with statements(postgresql=6, sqlite=8):
        decide_many([Ballot(case.id, case.revision.digest) for case in cases], Decision.APPROVE, actor=ada)
    with statements(postgresql=2, sqlite=2):
        cases = list(store.load_without_votes(leases.take([], []), content=True).values())
        assert all(case.content_intact for case in cases)
    with statements(postgresql=8, sqlite=12):
        begun = intent.begin([intent.Readied(case, agent) for case in cases])
    with statements(postgresql=4, sqlite=7):
        execute._record([(each, Result(1, Outcome.ACCEPTED)) for each in begun])


def test_a_sweep_that_expires_them(gate, submissions):
    propose_many(submissions, actor=gate.agent())
    gate.clock.advance(HOUR + 1)
    with statements(postgresql=12, sqlite=13):
        sweep.sweep()
