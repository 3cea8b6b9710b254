import threading

import pytest
from kombu import Connection

from exactsend import spool


@pytest.fixture
def connect(tmp_path):
    return lambda: Connection("localhost", transport=spool.Transport, transport_options={"folder": tmp_path / "spool"})


def publish(connect, *bodies):
    with connect() as connection, connection.SimpleQueue("work") as queue:
        for body in bodies:
            queue.put(body)


def drain(connect):
    bodies = []
    with connect() as connection, connection.SimpleQueue("work", no_ack=True) as queue:
        while True:
            try:
                bodies.append(queue.get_nowait().payload)
            except queue.Empty:
                return bodies


def test_messages_wait_for_a_worker_and_arrive_once_in_order(connect):
    publish(connect, 1, 2, 3)
    assert drain(connect) == [1, 2, 3]
    assert drain(connect) == []


@pytest.mark.parametrize("name", ["team/a", "..", "bell"])
def test_a_queue_may_have_any_name(connect, name):
    with connect() as connection, connection.SimpleQueue(name) as queue:
        queue.put(1)
        assert queue.get_nowait().payload == 1


def test_a_waiting_worker_is_woken_without_polling(connect, monkeypatch):
    monkeypatch.setattr(spool, "MAX_WAIT_SECONDS", 3600)
    with connect() as connection, connection.SimpleQueue("work") as queue:
        threading.Timer(0.1, publish, [connect, "wake"]).start()
        assert queue.get().payload == "wake"


def test_the_oldest_messages_make_room_when_no_worker_runs(connect, monkeypatch):
    monkeypatch.setattr(spool, "MAX_MESSAGES", 5)
    publish(connect, *range(20))
    assert drain(connect) == [15, 16, 17, 18, 19]


def test_competing_workers_never_get_the_same_message(connect):
    publish(connect, *range(200))
    received = []
    workers = [threading.Thread(target=lambda: received.extend(drain(connect))) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert sorted(received) == list(range(200))


def test_a_message_torn_by_a_power_cut_is_passed_over(connect, tmp_path):
    publish(connect, "whole")
    (tmp_path / "spool" / "work.queue" / "0.json").write_bytes(b"")
    assert drain(connect) == ["whole"]
