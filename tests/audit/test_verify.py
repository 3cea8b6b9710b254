from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import connection, transaction
from django.db.models import F

from adapters.base import Accepted, Verdict
from approvals import keys
from approvals.audit import log, outside, status, tasks, verify
from approvals.audit.verifier import merkle
from approvals.lifecycle import cancel, resolve, revise
from approvals.models import ActionType, Approval, Attempt, AuditEvent, Execution, Proposal, Revision, Status
from approvals.models.log import LogHead, LogRun, LogTile, Verification
from exactsend.actions import Direct
from tests.audit.helpers import fails, proved, run
from tests.cast import DAY, MINUTE, SECOND, race, tampering


def test_every_kind_of_honest_history_verifies_and_has_a_receipt(gate):
    verdicts = {"yes": Verdict(True, "Seen"), "no": Verdict(False, "Reversed")}
    gate.define(quorum=lambda action: action.draft.get("quorum", 1))
    gate.define("direct", direct=Direct(when=lambda action: True, limit=None, per=timedelta(days=1)))
    hooks = {"verify": lambda send, replayed: verdicts[send.action.target], "recover": lambda send: Accepted("found")}
    gate.define("watched", adapter=gate.webhook(**hooks))
    cases = [gate.propose("direct"), gate.vote(gate.propose(), decision="reject", comment="No")]
    cases.append(cancel.cancel(gate.approved().id, actor=gate.agent(), comment="Changed my mind"))
    asked = gate.vote(gate.propose(), decision="request_changes", comment="Less")
    cases.append(gate.vote(revise.revise(asked.id, {"draft": {"text": "é" * 20_000}}, actor=gate.agent()).case))
    gate.person("bob", roles=["director"])
    cases.append(gate.vote(gate.approved(draft={"quorum": {"finance": 1, "director": 1}}), "bob"))
    gate.work()
    for name, target, *replies in [("hook", "1", 429), ("hook", "1", 400), ("watched", "no"), ("watched", "yes", 500)]:
        gate.endpoint.script(*replies)
        cases.append(gate.approved(name, target))
        gate.work()
        gate.work(after=5 * SECOND)
    gate.endpoint.script(500)
    cases.append(unknown := gate.approved())
    gate.work()
    resolve.resolve(unknown.id, Status.EXECUTED, actor=gate.actor(), reason="It is there")
    cases.append(gate.approved(draft={"quorum": 2}))
    gate.work(after=DAY)
    cases.append(gate.propose())

    expected = ["executed", "rejected", "canceled", "executed", "executed", "executed", "failed"]
    expected += ["verification_failed", "executed", "executed", "expired", "pending"]
    assert [proved(case)["status"] for case in cases] == expected
    assert f"Proposals: {len(cases)}." in run("verify_audit")


def test_a_look_up_that_finds_it_after_a_person_gave_up_is_no_damage(gate):
    def slow_look(send):
        race(lambda: resolve.resolve(case.id, Status.FAILED, actor=ada, reason="It is not there"))
        return Accepted("found")

    gate.define(adapter=gate.webhook(recover=slow_look))
    gate.endpoint.script(500)
    case, ada = gate.approved(), gate.actor()
    gate.work()
    gate.work(after=5 * SECOND)
    assert gate.history(case)[-1] == "execution.late_result"
    assert [attempt["outcome"] for attempt in proved(case)["attempts"]] == ["unknown"]
    assert "verifies" in run("verify_audit")


def events(name="approval.approved"):
    return AuditEvent.objects.filter(name=name)


def rewrite_with_the_key():
    event = events("approval.executed").get()
    body = event.body.replace(b'"verified":null', b'"verified":true')
    events("approval.executed").update(body=body, mac=keys.mac("event", body))
    return merkle.leaf_hash(event.body), merkle.leaf_hash(body)


def rewrite_and_rehash():
    old, new = rewrite_with_the_key()
    LogTile.objects.update(hashes=LogTile.objects.get().hashes.replace(old, new))


def add_a_vote():
    vote = Approval.objects.get()
    vote.id = uuid4()
    vote.save(force_insert=True)


def delete(*models):
    with transaction.atomic():
        for model in models:
            model.objects.all().delete()


ROWS = (Attempt, Execution, Approval, Revision, Proposal)
LOG = (LogHead, LogRun, LogTile)
DAMAGE = [
    (lambda: events("approval.executed").delete(), "has been deleted"),
    (lambda: events().delete(), "has been deleted"),
    (lambda: delete(AuditEvent), "has been deleted"),
    (lambda: delete(AuditEvent, *ROWS, LogRun), "but only 0 are left"),
    (lambda: delete(AuditEvent, *ROWS, *LOG), "were under a checkpoint"),
    (lambda: delete(*ROWS), "belong to no proposal"),
    (lambda: delete(LogTile), "tree is missing"),
    (lambda: delete(LogRun), "is not in the log"),
    (lambda: LogRun.objects.update(first_leaf=F("first_leaf") + 1000), "index was altered"),
    (lambda: LogHead.objects.update(signed_at=1), "head has a bad MAC"),
    (lambda: events().update(body=events().get().body.replace(b"ada", b"eve")), "approval.approved"),
    (rewrite_with_the_key, "is not the one that the log holds"),
    (rewrite_and_rehash, "does not match its own checkpoint"),
    (lambda: events().update(at=1), "columns that were altered"),
    (lambda: events("token.issued").update(name="x"), "columns that were altered"),
    (lambda: events().update(note=""), "note that was altered"),
    (lambda: Revision.objects.update(payload=b'{"amount":9000}'), "payload of revision 1"),
    (lambda: Revision.objects.update(payload=bytes(50_000)), "payload of revision 1"),
    (lambda: Revision.objects.update(draft=b""), "draft of revision 1"),
    (lambda: Revision.objects.update(manifest=b"{}"), "manifest of revision 1"),
    (lambda: Revision.objects.update(author="eve"), "`author` of revision 1"),
    (lambda: delete(Revision), "0 revisions"),
    (add_a_vote, "never logged"),
    (lambda: delete(Approval), "vote by ada was deleted"),
    (lambda: Approval.objects.update(approver="eve"), "vote by eve was altered"),
    (lambda: Approval.objects.update(mac=""), "vote by ada has a bad MAC"),
    (lambda: Approval.objects.update(comment="x"), "comment of the vote"),
    (lambda: Approval.objects.update(consumed_at=None, execution_key=None), "`consumed_at`"),
    (lambda: delete(Execution), "execution was deleted"),
    (lambda: Execution.objects.update(verified=True), "`verified`"),
    (lambda: Execution.objects.update(accepted_at=1), "`accepted_at`"),
    (lambda: Execution.objects.update(provider_ref="x"), "provider's reference"),
    (lambda: Execution.objects.update(doubts=1), "bad seal"),
    (lambda: delete(Attempt), "0 attempts"),
    (lambda: Attempt.objects.update(outcome="not_sent"), "`outcome` of attempt 1"),
    (lambda: Attempt.objects.update(detail="Paid in full"), "answer to attempt 1"),
    (lambda: Proposal.objects.update(status="approved"), "bad seal"),
    (lambda: Proposal.objects.update(amount=1), "bad seal"),
    (lambda: Proposal.objects.update(event_count=2), "does not end where its row says"),
    (lambda: Proposal.objects.update(reason="x"), "`reason`"),
    (lambda: Proposal.objects.update(direct=True), "`direct`"),
    (lambda: Proposal.objects.update(erased_at=1), "`erased_at`"),
    (lambda: ActionType.objects.update(paused=True), "`paused`"),
]


def test_each_kind_of_damage_is_named(sent):
    log.advance()
    log.advance()
    with tampering():
        for damage, named in DAMAGE:
            with transaction.atomic():
                damage()
                assert named in fails("verify_audit")
                assert named in status.current().alarm or status.current().halted
                transaction.set_rollback(True)
    assert "verifies" in run("verify_audit")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("auditevent SET body = replace(body, 'ada', 'eve')", "bad MAC"),
        ("revision SET payload = 'text'", "payload of revision 1"),
        ("logtile SET hashes = 'text'", "tree is missing"),
        ("approval SET comment = x'ff'", "not of its column's type"),
        ("logrun SET length = 'many'", "not of its column's type"),
    ],
)
def test_a_value_of_the_wrong_type_is_damage_like_any_other(sent, change, named):
    if connection.vendor != "sqlite":
        pytest.skip("Only SQLite stores such values.")
    log.advance()
    with tampering(), connection.cursor() as cursor:
        cursor.execute(f"UPDATE approvals_{change}")
    assert named in fails("verify_audit")


def test_events_deleted_before_any_checkpoint_are_missed_by_their_proposal(sent):
    with tampering():
        events("approval.executed").delete()
    assert f"history of {sent.id} does not end" in fails("verify_audit")


def test_a_damaged_checkpoint_in_the_archive_is_named(sent):
    log.advance()
    outside.archive("2020-01-01", outside.latest().replace("\n8\n", "\n7\n"))
    assert "archive/2020-01-01.checkpoint is damaged" in fails("verify_audit")


def test_a_check_neither_holds_up_writers_nor_sees_half_of_their_work(sent, gate):
    def work_meanwhile(_history):
        race(lambda: (gate.approved(), log.advance()))

    assert verify.verify(visit=work_meanwhile).proposals == 1
    assert verify.verify().proposals == 2


def test_housekeeping_verifies_by_itself_and_the_alarm_lasts_until_the_log_is_sound(sent, clock):
    assert status.current().verified_at is None
    tasks.housekeep()
    verified_at = clock.now()
    assert (status.current().verified_at, status.current().alarm) == (verified_at, "")

    Proposal.objects.update(amount=1)
    tasks.housekeep()
    assert not status.current().alarm
    clock.advance(10 * MINUTE)
    tasks.housekeep()
    assert (status.current().verified_at, "bad seal" in status.current().alarm) == (verified_at, True)

    Verification.objects.update(damage="")
    assert "was altered" in status.current().alarm
    Proposal.objects.update(amount=4000)
    tasks.housekeep()
    assert (status.current().verified_at, status.current().alarm) == (clock.now(), "")
