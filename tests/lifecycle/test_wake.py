"""How few messages it takes to keep a worker looking whenever work falls due."""

import random
from types import SimpleNamespace

import pytest

from approvals.lifecycle import wake


@pytest.fixture
def messages_for(monkeypatch):
    """Given when each change began and committed: when each message left, and how long a watch it asked for."""

    def replay(changes):
        sent, now = [], 0
        monkeypatch.setattr(wake, "time", SimpleNamespace(monotonic=lambda: now))
        watch = wake.Watch(SimpleNamespace(ring=lambda seconds: sent.append((now, seconds))))
        moments = [moment for began, committed in changes for moment in ((began, True), (committed, False))]
        for now, more_work in sorted(moments):  # noqa: B007  The clock reads it.
            watch.keep(more_work=more_work)
        return sent

    return replay


def test_a_lone_click_costs_one_message_which_leaves_at_once(messages_for):
    assert messages_for([(1, 1.002), (1.03, 1.032), (2, 2.002)]) == [(1, 0.025), (1.03, 0.025), (2, 0.025)]


def test_a_commit_that_outlasts_the_watch_is_announced_again(messages_for):
    assert messages_for([(1, 1.3)]) == [(1, 0.025), (1.3, 0.025)]


def test_a_stream_of_clicks_needs_few_messages_and_leaves_no_long_watch_behind(messages_for):
    *stream, later = messages_for([*((at / 500, at / 500 + 0.001) for at in range(1000)), (5, 5.002)])
    assert [seconds for _, seconds in stream] == [0.025, 0.05, 0.1, 0.2, 0.4, 0.4, 0.4, 0.4, 0.4]
    assert later == (5, 0.025)


def test_every_commit_falls_within_a_watch(messages_for):
    chance = random.Random(1)
    starts = [chance.uniform(1, 20) for _ in range(1000)]
    changes = [(began, began + chance.expovariate(50)) for began in starts]
    sent = messages_for(changes)
    assert all(any(at <= committed < at + seconds for at, seconds in sent) for _, committed in changes)
