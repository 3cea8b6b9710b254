import shutil
from datetime import timedelta

import pytest

from adapters.base import Accepted, Verdict
from approvals.audit import log, outside, receipts, restore, status, tasks
from approvals.lifecycle import advance, cancel, resolve, revise
from approvals.models import Status
from approvals.models.log import LogHead, LogRun, LogTile
from exactsend.actions import Direct
from tests.audit.helpers import (
    back_up,
    copy_sqlite,
    fails,
    postgres_tool,
    proved,
    published,
    put_back,
    run,
    write_event,
)
from tests.cast import DAY, MINUTE, SECOND, refused
from tests.guarantees.provider import Provider
from tests.servers import eventually


@pytest.fixture
def backup(gate, tmp_path):
    gate.define()
    return tmp_path / "backup"


def test_a_restored_database_sends_nothing_twice(gate, backup):
    gate.define("dedupes", adapter=gate.webhook(dedupes_for=timedelta(days=1)))
    done = gate.approved(target="done")
    gate.work()
    gate.endpoint.script(429)
    retrying = gate.approved("dedupes", "retrying")
    gate.work()
    approved, pending = gate.approved(target="approved"), gate.propose(target="pending")
    log.advance()
    back_up(backup)
    gate.vote(pending)
    gate.work(after=5 * SECOND)
    log.advance()
    sends, lost = len(gate.endpoint.requests), published()
    assert sends == 5

    put_back(backup)
    gate.vote(pending)
    gate.work()
    assert [gate.reload(case).proposal.blocked for case in (approved, pending, retrying)] == ["database-restored"] * 3
    with refused("database-restored"):
        advance.execute_now(approved.id, actor=gate.agent())
    with refused("database-restored"):
        receipts.build(approved.id)
    for _ in range(lost.size):
        write_event()
    tasks.checkpoint()
    gate.work(after=MINUTE)
    assert (published(), status.current().halted) == (lost, True)
    assert "was restored" in fails("verify_audit")
    assert run("acknowledge_restore", "--dry-run").split() == sorted(str(c.id) for c in (retrying, approved, pending))

    assert "outcome_unknown: 3" in run("acknowledge_restore", "--reason", "Disk failure")
    assert not status.current().alarm
    gate.work(after=MINUTE)
    gate.work(after=MINUTE)
    assert [proved(case)["status"] for case in (approved, pending, retrying)] == ["outcome_unknown"] * 3
    assert (proved(done)["status"], len(gate.endpoint.requests)) == ("executed", sends)
    assert published().origin != lost.origin

    resolve.resolve(approved.id, Status.EXECUTED, actor=gate.actor(), reason="The shop has it")
    fresh = gate.approved(target="fresh")
    gate.work()
    assert (proved(fresh)["status"], len(gate.endpoint.requests)) == ("executed", sends + 1)
    assert "lost at least 10 events. Reason: Disk failure" in run("verify_audit")
    assert "votes lost in a restore" in fails("check_approvers", "--approvers=1")
    assert not status.current().alarm

    put_back(backup)
    assert status.current().halted
    run("acknowledge_restore")
    assert "verifies" in run("verify_audit")


@pytest.mark.parametrize("end_the_hold", [lambda clock: clock.advance(DAY), lambda clock: run("resume_direct_runs")])
def test_a_direct_run_replayed_after_a_restore_waits_for_a_person(gate, backup, client, clock, end_the_hold):
    gate.define("direct", direct=Direct(when=lambda action: True, limit=None))
    gate.agent("direct"), gate.person()
    log.advance()
    back_up(backup)
    assert gate.propose("direct", key="refund-7").status == "executed"
    log.advance()

    put_back(backup)
    run("acknowledge_restore")
    replay = gate.propose("direct", key="refund-7")
    gate.work(after=MINUTE)
    assert (gate.status(replay), len(gate.endpoint.requests)) == ("pending", 1)
    client.force_login(gate.person())
    assert "may repeat one that was already sent" in client.get("/admin/", follow=True).text

    end_the_hold(clock)
    assert (gate.propose("direct", key="refund-8").status, restore.caution()) == ("executed", "")
    assert "verifies" in run("verify_audit")


def test_what_expires_in_an_old_backup_is_not_taken_for_unsent(gate, backup):
    gate.define(
        "found",
        adapter=gate.webhook(recover=lambda send: Accepted("ref-1"), verify=lambda send, replayed: Verdict(True)),
    )
    rejected = gate.vote(gate.propose(), decision="reject")
    cases = [gate.approved(), gate.approved("found")]
    log.advance()
    back_up(backup)
    gate.work()
    log.advance()

    put_back(backup)
    gate.work(after=DAY)
    run("acknowledge_restore")
    gate.work(after=MINUTE)
    assert [proved(case)["status"] for case in (*cases, rejected)] == ["outcome_unknown", "executed", "rejected"]
    assert len(gate.endpoint.requests) == 2
    assert "verifies" in run("verify_audit")


def test_a_log_that_has_grown_past_the_checkpoint_on_another_path_is_halted(gate):
    write_event("test:a")
    log.advance()
    theirs = outside.latest()
    origin = published().origin
    for model in (LogHead, LogRun, LogTile):
        model.objects.all().delete()
    with log.locked():
        head, tree = LogHead(), log.Tree(0)
        tree.append([bytes(32)] * 5)
        log.sign(head, origin, tree)
        head.seal()
    assert restore.detect().code == "database-restored"
    tasks.checkpoint()
    assert outside.latest() == theirs


def test_a_new_host_without_the_checkpoints_halts_too(gate, backup, settings):
    case = gate.approved()
    log.advance()
    shutil.rmtree(settings.EXACTSEND_HOME / "checkpoints")
    tasks.checkpoint()
    gate.work()
    assert "cannot rule out a restore" in gate.reload(case).proposal.detail
    run("acknowledge_restore")
    assert (gate.status(case), gate.endpoint.requests) == ("outcome_unknown", [])
    assert "an unknown number" in run("verify_audit")


def test_an_unreadable_storage_holds_sends_up_until_it_is_back(gate, backup, monkeypatch):
    case = gate.approved()
    log.advance()
    with monkeypatch.context() as patch:
        patch.setattr(outside.storage(), "open", lambda name: 1 / 0)
        gate.work()
        assert gate.reload(case).proposal.blocked == "check-unavailable"
        assert "cannot be read" in fails("acknowledge_restore")
        assert "cannot be read" in fails("verify_audit")
    gate.work(after=MINUTE)
    assert gate.status(case) == "executed"


def test_a_restore_that_went_unnoticed_is_acknowledged_by_its_date(gate, backup):
    expired = gate.approved(window=gate.window(MINUTE, 2 * MINUTE))
    gate.work(after=3 * MINUTE)
    log.advance()
    assert "not halted" in fails("acknowledge_restore")
    assert gate.status(expired) == "expired"
    run("acknowledge_restore", "--since", "2027-01-15")
    assert gate.status(expired) == "outcome_unknown"


ACTIONS = """
from datetime import timedelta
from exactsend.actions import Webhook, define_action_type
define_action_type("hook", adapter=Webhook("%s/{target}"), reversible=False, ttl=timedelta(hours=1),
                   max_window=timedelta(hours=2), approver_roles=["finance"])
"""


def test_a_served_installation_is_backed_up_restored_and_verified_in_another_time_zone(
    installation, endpoint, tmp_path
):
    installation.define(ACTIONS % endpoint.url)
    service = installation.add_service("agent", "hook")
    installation.start("--web-processes=1")
    ada, proposal = installation.add_approver("ada", "finance"), service.propose("hook", "42", {"amount": 1})
    url, database, copy = installation.env.get("DATABASE_URL"), installation.home / "db.sqlite3", tmp_path / "copy"
    if url:
        postgres_tool("pg_dump", "--format=custom", "--file", copy, url)
    else:
        copy_sqlite(database, copy)
    latest = installation.home / "checkpoints" / "latest.checkpoint"
    ada.decide(proposal)
    service.wait_for(proposal, "executed")
    (path := tmp_path / "receipt.json").write_bytes(service.get(f"/api/v1/proposals/{proposal['id']}/receipt/").content)
    assert latest.exists()
    installation.kill()

    if url:
        postgres_tool("pg_restore", "--clean", "--dbname", url, copy)
    else:
        for journal in installation.home.glob("db.sqlite3-*"):
            journal.unlink()
        shutil.copy(copy, database)
    installation.env["TZ"] = "Pacific/Chatham"
    installation.start("--web-processes=1")
    ada.decide(proposal)
    eventually(lambda: service.read(proposal)["blocked"] == "database-restored")
    installation.run("acknowledge_restore")
    before = latest.read_text()
    service.propose("hook", "43", {"amount": 1})
    eventually(lambda: latest.read_text() != before)

    assert (service.read(proposal)["status"], len(endpoint.requests)) == ("outcome_unknown", 1)
    assert "A restore on" in installation.run("verify_audit").stdout
    assert "VERIFIED" in installation.run("verify_receipt", path, "--key", installation.run("public_key").stdout).stdout


def test_a_find_is_not_credited_to_a_revision_that_may_have_been_replaced(gate, backup):
    provider = gate.define("asks", adapter=Provider(recovers=True)).adapter
    case = gate.propose("asks", draft={"amount": 900_000})
    log.advance()
    back_up(backup)
    gate.vote(revise.revise(case.id, {"draft": {"amount": 40}}, actor=gate.agent("asks")).case)
    gate.work()
    log.advance()
    put_back(backup)
    run("acknowledge_restore")
    gate.work(after=MINUTE)
    case = gate.reload(case)
    assert (case.status, provider.requests) == ("outcome_unknown", [case.key])
    assert "may be a later revision" in case.execution.reason


def test_a_cancel_during_the_halt_claims_no_win(gate, backup):
    case = gate.approved()
    log.advance()
    back_up(backup)
    gate.work()
    log.advance()
    put_back(backup)
    with refused("database-restored"):
        cancel.cancel(case.id, actor=gate.agent())
    assert (gate.status(case), gate.reload(case).proposal.code) == ("canceled", "database-restored")
    run("acknowledge_restore")
    assert (gate.status(case), len(gate.endpoint.requests)) == ("outcome_unknown", 1)


def test_what_the_provider_had_disowned_is_disowned_again_once_it_is_recovered(gate, backup):
    gate.define("asks", adapter=Provider(recovers=True, verify=lambda send, replayed: Verdict(False, "It bounced.")))
    case = gate.approved("asks")
    gate.work()
    resolve.resolve(case.id, Status.FAILED, actor=gate.actor(), reason="The card is closed.")
    log.advance()
    run("acknowledge_restore", "--since", "2027-01-15")
    gate.work(after=MINUTE)
    assert (proved(case)["status"], gate.history(case).count("execution.recovered")) == ("verification_failed", 1)


def test_a_backup_is_not_from_the_future(gate, backup):
    assert "has yet to begin" in fails("acknowledge_restore", "--since", "2027-12-30")


def test_a_misspelt_currency_is_not_answered_with_yes(gate):
    assert "ERU is not a currency" in fails("check_approvers", "--over", "10,000 ERU")
