import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.db import connection, connections, transaction
from django.test.utils import CaptureQueriesContext

from approvals import keys
from approvals.actors import OPERATOR
from approvals.audit import events, gaps, log, outside, restore, status, tasks
from approvals.models import AuditEvent
from approvals.models.log import LogHead, LogTile
from tests.audit.helpers import fails, published, run, write_event
from tests.cast import DAY, race

pytestmark = pytest.mark.usefixtures("gate")


def write_many(subject, count):
    rows, previous = [], ""
    for position in range(1, count + 1):
        facts = {"name": "test.happened", "at": 0, "actor": OPERATOR, "data": {}, "note": ""}
        rows.append(events.build(subject=subject, position=position, previous=previous, **facts))
        previous = keys.sha256(rows[-1].body)
    AuditEvent.objects.bulk_create(rows)


def statements(work):
    with CaptureQueriesContext(connection) as queries:
        work()
    return len(queries)


def test_the_task_brings_every_event_under_a_signed_checkpoint(clock):
    write_many("test:a", log.BATCH + 3)
    assert status.lag() == clock.now()
    tasks.checkpoint()
    assert (published().size, status.current().size, status.lag()) == (log.BATCH + 3, log.BATCH + 3, 0)
    assert f"{log.BATCH + 3:,} are under a checkpoint" in run("verify_audit")


def test_an_idle_round_and_the_check_before_a_send_cost_one_statement_each():
    write_event()
    log.advance()
    log.advance()
    assert (statements(log.advance), statements(restore.detect)) == (1, 1)


def test_a_round_costs_as_many_statements_in_a_large_log_as_in_a_small_one():
    def cost_after(count):
        write_many(f"test:{count}", count)
        log.advance()
        log.advance()
        write_event()
        return statements(log.advance)

    assert cost_after(300) == cost_after(3000)


def test_a_transaction_that_commits_late_is_not_skipped(clock):
    if connection.vendor == "sqlite":
        pytest.skip("SQLite has one writer, so ids commit in order.")
    written, overtaken = threading.Event(), threading.Event()

    def slow():
        with transaction.atomic():
            write_event("test:slow")
            written.set()
            assert overtaken.wait(60)

    def quick():
        assert written.wait(60)
        for _ in range(5):
            write_event("test:quick")
            clock.advance(365 * DAY)
            log.advance()
        said = run("verify_audit")
        overtaken.set()
        return said

    assert "Events: 5, of which 5" in race(slow, quick)[1]
    assert "Events: 6, of which 5" in run("verify_audit")
    log.advance()
    assert "Events: 6, of which 6" in run("verify_audit")
    assert LogHead.objects.get().gaps == []


def test_a_late_transaction_larger_than_a_batch_and_full_of_gaps_is_taken_whole(monkeypatch):
    if connection.vendor == "sqlite":
        pytest.skip("SQLite has one writer, so ids commit in order.")
    monkeypatch.setattr(log, "BATCH", 7)
    monkeypatch.setattr(gaps, "_GAPS_PER_QUERY", 3)
    with ThreadPoolExecutor(1) as other:
        with transaction.atomic():
            for _ in range(10):
                write_event("test:slow")
                write_event("test:slow")
                other.submit(write_event, "test:quick").result()
            other.submit(log.advance).result()
        other.submit(connections.close_all)
    assert published().size == 10
    log.advance()
    assert "Events: 30, of which 30" in run("verify_audit")


def test_writers_with_rollbacks_two_sequencers_and_a_verifier_all_at_once():
    done, writers = threading.Barrier(8), threading.Event()

    def write(number):
        for turn in range(12):
            with suppress(ZeroDivisionError), transaction.atomic():
                write_event(f"test:{number % 5}")
                _ = 1 / (turn % 4)
        done.wait(60)
        writers.set()

    def until_done(work):
        def loop():
            while not writers.wait(0.005):
                work()
                assert restore.detect() is None

        return loop

    readers = [until_done(log.advance), until_done(log.advance), until_done(lambda: run("verify_audit"))]
    assert not any(race(*(lambda number=number: write(number) for number in range(8)), *readers))
    log.advance()
    log.advance()
    assert "Events: 72, of which 72" in run("verify_audit")
    assert LogHead.objects.get().gaps == []


def test_the_lag_grows_while_checkpoints_cannot_be_published(monkeypatch, clock):
    write_event()
    log.advance()
    with monkeypatch.context() as patch:
        patch.setattr(outside.storage(), "save", lambda name, content: 1 / 0)
        for _ in range(2):
            write_event()
            tasks.checkpoint()
            clock.advance(DAY)
        assert status.lag() == 2 * DAY
    for _ in range(2):
        tasks.checkpoint()
        clock.advance(DAY)
    assert (published().size, status.lag()) == (3, 0)


def test_a_crash_before_publishing_halts_nothing_and_is_made_good(monkeypatch):
    log.advance()
    write_event()
    with monkeypatch.context() as patch:
        patch.setattr(outside, "publish", lambda note: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            log.advance()
    assert (published().size, restore.detect()) == (0, None)
    log.advance()
    assert published().size == 1


@pytest.mark.parametrize("mac", ["", "00000000:00", "same key"])
def test_a_forged_event_is_left_out_and_raises_the_alarm(mac):
    write_event()
    mac = AuditEvent.objects.get().mac if mac == "same key" else mac
    forged = AuditEvent.objects.create(subject="test:b", position=1, name="forged", at=0, body=b"{}", mac=mac)
    write_event()
    tasks.checkpoint()
    assert published().size == 2
    assert f"Event {forged.id} has a bad MAC" in status.current().alarm
    assert f"Event {forged.id}, forged" in fails("verify_audit")


@pytest.mark.parametrize(
    "damage", [lambda: LogTile.objects.update(hashes=bytes(32)), lambda: LogHead.objects.update(last_event=0)]
)
def test_nothing_is_signed_on_top_of_an_altered_log(damage):
    write_event()
    tasks.checkpoint()
    before = published()
    damage()
    write_event()
    tasks.checkpoint()
    assert published() == before
    assert "altered" in status.current().alarm


def test_the_storage_holds_one_file_a_day_however_many_checkpoints(clock):
    for _ in range(3):
        clock.advance(DAY)
        for _ in range(4):
            write_event()
            log.advance()
    assert [len(outside.storage().listdir(folder)[1]) for folder in ("", "archive")] == [1, 3]


@pytest.mark.parametrize("backend", ["InMemoryStorage", "FileSystemStorage"])
def test_checkpoints_can_be_kept_in_any_django_storage(settings, tmp_path, backend):
    entry = {"BACKEND": f"django.core.files.storage.{backend}", "OPTIONS": {"location": tmp_path}}
    settings.EXACTSEND_CHECKPOINT_STORAGE = entry
    for _ in range(3):
        write_event()
        log.advance()
    assert sorted(outside.storage().listdir("")[1]) == ["latest.checkpoint", "spare.checkpoint"]
    assert not (settings.EXACTSEND_HOME / "checkpoints").exists()
    outside.storage().delete("latest.checkpoint")  # As in the middle of replacing it.
    assert (published().size, restore.detect()) == (3, None)
    assert "verifies" in run("verify_audit")
