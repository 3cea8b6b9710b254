"""How workers share out due work. Providers are held shut by the test, so nothing here depends on a speed."""

import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db import connection, transaction

from approvals import health
from approvals.actors import OPERATOR
from approvals.lifecycle import decide, dispatch, execute, govern, leases, propose, store
from approvals.lifecycle.dispatch import Dispatcher, dispatcher
from approvals.models import Attempt, Decision, Proposal
from exactsend.actions import Rate
from tests.cast import HOUR, MINUTE, race
from tests.guarantees.provider import Freeze, Provider, background, lose, not_sent, work_on
from tests.servers import PATIENCE_SECONDS, eventually


class Slow(Provider):
    """Keeps every request waiting while it is shut."""

    def __init__(self):
        super().__init__()
        self._open = threading.Event()

    def take(self, send):
        super().take(send)
        assert self._open.wait(PATIENCE_SECONDS)

    @contextmanager
    def shut(self):
        try:
            yield
        finally:
            self._open.set()


def approved(gate, count, type_name="hook"):
    submissions = [propose.Submission(gate.request(type_name)) for _ in range(count)]
    cases = [each.case for each in propose.propose_many(submissions, actor=gate.agent(type_name))]
    ballots = [decide.Ballot(case.id, case.revision.digest) for case in cases]
    return [each.case for each in decide.decide_many(ballots, Decision.APPROVE, actor=gate.actor())]


def count(status):
    return Proposal.objects.filter(status=status).count()


def test_one_worker_keeps_at_least_32_sends_in_flight(gate):
    slow = gate.define(adapter=Slow(), max_batch=500).adapter
    approved(gate, 40)
    with background(dispatcher.run_until_idle), slow.shut():
        eventually(lambda: len(slow.requests) >= 32)
    assert (count("executed"), len(slow.requests)) == (40, 40)


def test_a_silent_or_dead_provider_holds_up_no_other_type(gate):
    slow = gate.define("slow", adapter=Slow(), max_batch=500).adapter
    gate.define("dead", adapter=Provider(), max_batch=500).adapter.before.extend([not_sent] * 40)
    gate.define(adapter=Provider())
    approved(gate, 2 * dispatch.LANE, "slow")
    approved(gate, 40, "dead")
    with background(dispatcher.run_until_idle), slow.shut():
        eventually(lambda: len(slow.requests) >= dispatch.LANE)
        gate.clock.advance(1)  # Its bounds close after all of theirs.
        case = gate.approved()
        eventually(lambda: gate.status(case) == "executed")
        assert count("executed") == 1
    assert len(slow.requests) == 2 * dispatch.LANE


@pytest.fixture
def worker(gate):
    """A dispatcher for use on its own thread, as in a worker."""
    dispatcher = Dispatcher()
    yield dispatcher
    dispatcher.finish()


def test_waking_never_waits_for_a_silent_provider(gate, worker):
    slow = gate.define(adapter=Slow()).adapter
    with slow.shut():
        for sent in range(1, 9):
            gate.approved()
            worker.wake()
            eventually(lambda sent=sent: len(slow.requests) == sent)
    eventually(lambda: count("executed") == 8)


def test_work_that_falls_due_during_a_watch_needs_no_message(gate, worker):
    gate.define()
    worker.wake(3600)
    for sent in (1, 2):
        gate.approved()
        eventually(lambda sent=sent: count("executed") == sent)


def test_work_for_which_no_thread_could_start_is_sent_once_later(gate, worker, monkeypatch):
    def out_of_threads(thread):
        raise RuntimeError("can't start new thread")

    provider, case = gate.define(adapter=Provider()).adapter, gate.approved()
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", out_of_threads)
        worker.run_until_idle()
    gate.clock.advance(store.LEASE)
    worker.wake()
    eventually(lambda: gate.status(case) == "executed")
    assert provider.requests == [case.key]


def test_work_that_was_handed_to_a_pool_with_no_thread_to_spare_does_not_outlive_a_stop(gate, worker, monkeypatch):
    slow, refused = gate.define(adapter=Slow()).adapter, threading.Event()

    def out_of_threads(thread):
        refused.set()
        raise RuntimeError("can't start new thread")

    with slow.shut():
        gate.approved()
        worker.wake()
        eventually(lambda: slow.requests)
        monkeypatch.setattr(threading.Thread, "start", out_of_threads)
        second = gate.approved()
        worker.wake()
        assert refused.wait(PATIENCE_SECONDS)
    eventually(lambda: count("executed") == 1)
    worker.finish()
    for pool in worker.pools.values():
        pool.shutdown()
    assert (gate.status(second), len(slow.requests)) == ("approved", 1)


def test_stopping_finishes_sends_in_flight_and_leaves_the_rest_unspent(gate, worker):
    slow = gate.define(adapter=Slow(), max_batch=500, concurrency=2).adapter
    approved(gate, 5)
    worker.wake(3600)
    with slow.shut():
        eventually(lambda: len(slow.requests) == 2)
        worker.stop()
        gate.clock.advance(store.LEASE)
        worker.wake()
    worker.finish()
    assert (count("executed"), count("approved"), Attempt.objects.count()) == (2, 3, 2)
    gate.work()  # As the process that replaces it does.
    assert (count("executed"), len(slow.requests)) == (5, 5)


def test_concurrency_holds_across_workers(gate):
    slow = gate.define(adapter=Slow(), max_batch=500, concurrency=3).adapter
    cases, turned_away = approved(gate, 8), []
    workers = [lambda case=case: turned_away.append(work_on(case)) for case in cases]
    with background(race, *workers), slow.shut():
        eventually(lambda: len(turned_away) + len(slow.requests) == 8)
        assert (len(slow.requests), count("approved")) == (3, 5)
    gate.work(after=store.LEASE)
    assert (count("executed"), len(slow.requests)) == (8, 8)


def test_the_rate_holds_across_workers_in_every_period(gate):
    provider = gate.define(adapter=Provider(), max_batch=500, rate=Rate(3, timedelta(minutes=1))).adapter
    race(*(lambda case=case: work_on(case) for case in approved(gate, 8)))
    sent = [len(provider.requests)]
    for span in (MINUTE - 1, 1, MINUTE):
        gate.work(after=span)
        sent.append(len(provider.requests))
    assert sent == [3, 3, 6, 8]


def test_work_whose_bounds_close_first_goes_first(gate):
    provider = gate.define(adapter=Provider(), concurrency=1).adapter
    # More than one claim's worth, with the most urgent proposed last.
    cases = [gate.approved(window=gate.window(closes_in=9 * MINUTE - at)) for at in range(40)]
    gate.work()
    assert provider.requests == [case.key for case in reversed(cases)]


@pytest.mark.parametrize("waiting", [3, 2 * dispatch.LANE])
def test_urgent_work_that_comes_later_goes_ahead_of_those_in_line(gate, waiting):
    provider, freeze = gate.define(adapter=Provider(), concurrency=1, max_batch=500).adapter, Freeze()
    provider.after.append(freeze)
    first, *rest = approved(gate, waiting)
    with freeze.holding(dispatcher.run_until_idle):
        urgent = gate.approved(window=gate.window(closes_in=MINUTE))
    assert provider.requests == [case.key for case in (first, urgent, *rest)]


def test_a_line_behind_a_rate_is_left_alone_and_shows_as_late(gate):
    checked = []
    gate.define(adapter=gate.webhook(validate=checked.append), max_batch=500, rate=Rate(2, timedelta(minutes=1)))
    approved(gate, 20)
    checked.clear()
    gate.work()
    urgent = gate.approved(target="urgent", window=gate.window(closes_in=2 * MINUTE))
    checked.pop(), checked.pop()  # At its proposal and its vote.
    gate.work(after=MINUTE + 1)
    assert (count("executed"), len(checked), gate.status(urgent)) == (4, 4, "executed")
    assert "going out late" in health.stalled()


def test_a_repeat_after_doubt_keeps_its_place_in_line(gate):
    provider = Provider(dedupes_for=timedelta(days=1))
    gate.define(adapter=provider, max_batch=500, rate=Rate(1, timedelta(minutes=1)))
    provider.before.append(lose)
    urgent = gate.approved(window=gate.window(closes_in=2 * MINUTE))
    approved(gate, 5)
    gate.work()
    gate.work(after=MINUTE // 2)
    assert gate.reload(urgent).proposal.blocked == "throttled"
    gate.clock.advance(MINUTE // 2)
    assert (leases.take([], []), leases.take_in_turn([], []).ids) == ([], [urgent.id])
    gate.work(after=store.LEASE)
    assert (gate.status(urgent), gate.reload(urgent).proposal.code) == ("executed", "")


def test_a_repeat_far_back_in_line_is_still_looked_for(gate):
    provider = Provider(dedupes_for=timedelta(days=1), recovers=True)
    gate.define(adapter=provider, max_batch=500, rate=Rate(1, timedelta(minutes=1)))
    provider.before.append(lose)
    doubtful = gate.approved()
    gate.work()
    for _ in range(5):
        gate.approved(window=gate.window(closes_in=9 * MINUTE))
    gate.work(after=MINUTE // 2)
    provider.effects.append(doubtful.key)  # The first request lands after all.
    gate.work(after=2 * MINUTE)
    assert (gate.status(doubtful), doubtful.key in provider.requests) == ("executed", False)


def test_a_worker_comes_back_for_the_next_slot_without_a_message(gate, worker):
    gate.define(adapter=Provider(), max_batch=500, rate=Rate(1, timedelta(minutes=1)))
    approved(gate, 2)
    worker.wake()
    eventually(lambda: count("executed") == 1)
    gate.clock.advance(MINUTE)
    eventually(lambda: count("executed") == 2)


def test_what_waits_for_its_turn_after_a_pause_is_no_longer_shown_as_paused(gate):
    gate.define(adapter=Provider(), max_batch=500, rate=Rate(1, timedelta(minutes=5)))
    govern.pause("hook", paused=True, actor=OPERATOR)
    cases = approved(gate, 2)
    gate.work()
    assert [gate.reload(case).proposal.blocked for case in cases] == ["paused", "paused"]
    govern.pause("hook", paused=False, actor=OPERATOR)
    gate.work(after=MINUTE)
    rows = Proposal.objects.order_by("status").values_list("status", "code", "detail", "attention")
    assert list(rows) == [("approved", "", "", ""), ("executed", "", "", "")]


def test_a_send_that_keeps_failing_holds_up_no_line(gate, monkeypatch):
    gate.define(adapter=Provider(), concurrency=1, max_batch=500)
    first, *_ = approved(gate, 3)
    attempt = execute.attempt
    monkeypatch.setattr(execute, "attempt", lambda case, **how: 1 / 0 if case.id == first.id else attempt(case, **how))
    gate.work()
    assert (gate.status(first), count("executed")) == ("approved", 2)


def test_work_that_waited_in_line_is_judged_by_the_time_at_which_it_starts(gate):
    provider, freeze = gate.define(adapter=Provider(), concurrency=1, max_batch=500).adapter, Freeze()
    provider.after.append(freeze)
    approved(gate, 2)
    with freeze.holding(dispatcher.run_until_idle):
        gate.clock.advance(10 * MINUTE + 1)
    assert (count("executed"), count("pending"), len(provider.requests)) == (1, 1, 1)


def test_several_dispatchers_share_the_work_and_keep_to_one_cap(gate):
    provider, in_flight = gate.define(adapter=Provider(), max_batch=500, concurrency=2).adapter, []
    provider.after.extend([lambda send: in_flight.append(Attempt.objects.filter(finished_at=None).count())] * 100)
    cases, workers = approved(gate, 100), [Dispatcher() for _ in range(3)]

    def another_round():
        race(*(worker.run_until_idle for worker in workers))
        gate.clock.advance(store.LEASE)
        return count("executed") == 100

    eventually(another_round)
    assert sorted(provider.requests) == [case.key for case in cases]
    assert max(in_flight) <= 2


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one host.")
def test_a_row_locked_by_a_lost_host_holds_up_no_sweep(gate):
    def lose_touch():
        with transaction.atomic():
            freeze(Proposal.objects.select_for_update().get(id=locked.id))

    gate.define()
    freeze, locked, other = Freeze(), gate.propose(), gate.propose()
    with freeze.holding(lose_touch):
        gate.work(after=HOUR + 1)
        assert (gate.status(locked), gate.status(other)) == ("pending", "expired")
    gate.work()
    assert gate.status(locked) == "expired"
